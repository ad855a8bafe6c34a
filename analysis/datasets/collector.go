package datasets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keyprint/schemas"
)

// collector gathers rows into sessions, which may span files and interleave.
type collector struct {
	Corpus
	byName map[[2]string]*Session
	last   *Session
	// attempts are by user, session, phrase and attempt.
	attempts map[[4]string]*Attempt
}

func (c *collector) readTable(table *Table) error {
	header, err := table.FindHeader("press_ms", "press_time", "direction")
	switch {
	case err != nil:
		return err
	case header.Has("press_ms"):
		return c.readKeystrokeFile(table, header)
	case header.Has("press_time"):
		return c.readAalto(table, header)
	default:
		return c.readEventLog(table, header)
	}
}

func (c *collector) session(user, id string) *Session {
	if c.last != nil && c.last.User == user && c.last.ID == id {
		return c.last
	}
	if c.last = c.byName[[2]string{user, id}]; c.last == nil {
		// Cloned, or each name would keep its whole line alive.
		c.last = &Session{User: strings.Clone(user), ID: strings.Clone(id)}
		c.byName[[2]string{c.last.User, c.last.ID}] = c.last
		c.Sessions = append(c.Sessions, c.last)
	}
	return c.last
}

func (c *collector) addToAttempt(session *Session, phrase, id string, key Key) error {
	if err := cmp.Or(schemas.CheckName("phrase", phrase), schemas.CheckName("attempt", id)); err != nil {
		return err
	}
	name := [4]string{session.User, session.ID, phrase, id}
	if c.attempts[name] == nil {
		c.attempts[name] = &Attempt{Phrase: phrase, ID: id}
		session.Attempts = append(session.Attempts, c.attempts[name])
	}
	c.attempts[name].Keys = append(c.attempts[name].Keys, key)
	return nil
}

func byPress(a, b Key) int { return cmp.Compare(a.Press, b.Press) }

func (c *collector) finish() (*Corpus, error) {
	slots := map[string][]int{}
	for i, session := range c.Sessions {
		slices.SortStableFunc(session.Keys, byPress)
		for _, attempt := range session.Attempts {
			slices.SortStableFunc(attempt.Keys, byPress)
		}
		slices.SortStableFunc(session.Attempts, func(a, b *Attempt) int { return byPress(a.Keys[0], b.Keys[0]) })
		if session.byTime {
			slots[session.User] = append(slots[session.User], i)
		}
	}
	for _, positions := range slots {
		sessions := make([]*Session, len(positions))
		for i, position := range positions {
			sessions[i] = c.Sessions[position]
		}
		slices.SortStableFunc(sessions, func(a, b *Session) int { return byPress(a.Keys[0], b.Keys[0]) })
		for i, position := range positions {
			c.Sessions[position] = sessions[i]
		}
	}
	return &c.Corpus, nil
}

// timeUnits watches a file's times for units or rounding that would silently ruin every feature.
type timeUnits struct {
	keys, subMillisecondHolds, wholeSeconds int
	firstRow                                int
}

func (u *timeUnits) observe(table *Table, press, release float64) {
	if u.keys++; u.keys == 1 {
		u.firstRow = table.Line()
	}
	if hold := release - press; hold > 0 && hold < 1 {
		u.subMillisecondHolds++
	}
	if press > 1e9 && int64(press)%1000 == 0 && int64(release)%1000 == 0 {
		u.wholeSeconds++
	}
}

func (u *timeUnits) check(table *Table) error {
	const enoughToJudge = 10
	switch {
	case u.keys < enoughToJudge:
		return nil
	case u.subMillisecondHolds*2 > u.keys:
		return fmt.Errorf("%s: row %d: the times look like seconds; they must be milliseconds", table.Name, u.firstRow)
	case u.wholeSeconds*2 > u.keys:
		return fmt.Errorf("%s: row %d: the times have lost their milliseconds, as when a spreadsheet rounds them to 1.47E+12; export them in full", table.Name, u.firstRow)
	}
	return nil
}
