package datasets

import (
	"cmp"
	"fmt"

	"keyprint/schemas"
)

// collector reads each table by its format.
type collector struct {
	*Builder
	// logs are the sessions whose keys are still downs and ups, with the table that each began in.
	logs map[*Session]*Table
	// sections has the participant of each test section of Aalto's mobile corpus.
	sections map[string]string
}

func (c *collector) readTable(table *Table) error {
	if read := c.mobileReader(table); read != nil {
		return read(table)
	}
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

// named is Builder.Session for the current row, whose names it checks.
func (c *collector) named(table *Table, user, id string) *Session {
	last := c.last
	session := c.Session(user, id)
	if session != last {
		if err := cmp.Or(schemas.CheckName("user", user), schemas.CheckName("session", id)); err != nil {
			table.Fail("%v", err)
		}
	}
	return session
}

func (c *collector) add(table *Table, session *Session, key Key) {
	if err := c.Add(session, key); err != nil {
		table.Fail("%v", err)
	}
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
