package datasets

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"keyprint/shared/keystroke"
)

// longestRepeatDelayMS is the longest wait that systems offer before a held key repeats. A later
// down of the same key is a new press whose predecessor lost its up.
const longestRepeatDelayMS = 1100

// readEventLog reads BB-MAS: a row for each down and each up, a file a person, named after it.
func (c *collector) readEventLog(table *Table, header Header) error {
	columns, err := table.Require(header, "key", "direction", "time")
	if err != nil {
		return err
	}
	type down struct {
		position int
		lastSeen float64
	}
	var keys []Key
	var units timeUnits
	held := map[keystroke.Identity]down{}
	for range table.Rows(header) {
		identity, at := identifyLogged(table.Cell(columns[0])), table.Number(header, columns[2])
		pressed, isHeld := held[identity]
		switch direction := strings.ToLower(table.Cell(columns[1])); direction {
		case "0", "0.0", "down":
			if !isHeld || at-pressed.lastSeen > longestRepeatDelayMS {
				pressed.position = len(keys)
				// Until its up is seen, the key has an impossible hold and so no say in a score.
				keys = append(keys, Key{Key: keystroke.Key{Identity: identity, Press: at, Release: at - 1}})
			}
			held[identity] = down{pressed.position, at}
		case "1", "1.0", "up":
			if !isHeld {
				c.Skipped++
				continue
			}
			keys[pressed.position].Release = at
			units.observe(table, keys[pressed.position].Press, at)
			delete(held, identity)
		default:
			table.Fail("direction is %.40q; write 0 for down or 1 for up", direction)
		}
	}
	if len(keys) > 0 {
		user := strings.TrimSuffix(path.Base(filepath.ToSlash(table.Name)), ".gz")
		user = strings.TrimSuffix(user, path.Ext(user))
		session := c.session(user, user)
		session.Keys = append(session.Keys, keys...)
	}
	return cmp.Or(table.Err(), units.check(table))
}

// identifyLogged finds the physical key, on a US layout: one may go down as "A" and up as "a".
func identifyLogged(logged string) keystroke.Identity {
	if code, known := loggedNames[strings.ToUpper(logged)]; known {
		return keystroke.Named(code)
	}
	return keystroke.Named(logged)
}

var loggedNames = func() map[string]string {
	names := map[string]string{
		"SPACE": "Space", "BACKSPACE": "Backspace", "RETURN": "Enter", "TAB": "Tab", "CAPSLOCK": "CapsLock",
		"SHIFT": "ShiftLeft", "LSHIFT": "ShiftLeft", "RSHIFT": "ShiftRight", "LCTRL": "ControlLeft", "RCTRL": "ControlRight",
		"LALT": "AltLeft", "RALT": "AltRight", "LWIN": "MetaLeft", "RWIN": "MetaRight", "DELETE": "Delete",
		"LEFT": "ArrowLeft", "RIGHT": "ArrowRight", "UP": "ArrowUp", "DOWN": "ArrowDown", "HOME": "Home", "END": "End",
		"PAGEUP": "PageUp", "PAGEDOWN": "PageDown", "NUM.": "NumpadDecimal", "NUM+": "NumpadAdd", "NUM-": "NumpadSubtract",
		"NUM*": "NumpadMultiply", "NUM/": "NumpadDivide",
	}
	for letter := 'A'; letter <= 'Z'; letter++ {
		names[string(letter)] = "Key" + string(letter)
	}
	for i, shifted := range ")!@#$%^&*(" {
		digit := string(rune('0' + i))
		names[digit], names[string(shifted)], names["NUM"+digit] = "Digit"+digit, "Digit"+digit, "Numpad"+digit
	}
	for characters, code := range map[string]string{
		";:": "Semicolon", "=+": "Equal", ",<": "Comma", "-_": "Minus", ".>": "Period", "/?": "Slash",
		"`~": "Backquote", "[{": "BracketLeft", `\|`: "Backslash", "]}": "BracketRight", `'"`: "Quote",
	} {
		names[characters[:1]], names[characters[1:]] = code, code
	}
	return names
}()
