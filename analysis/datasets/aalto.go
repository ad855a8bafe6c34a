package datasets

import "cmp"

// readAalto reads a file of the Aalto desktop corpus, in which a test section is a session.
func (c *collector) readAalto(table *Table, header Header) error {
	columns, err := table.Require(header, "participant_id", "test_section_id", "press_time", "release_time", "keycode")
	if err != nil {
		return err
	}
	table.Unquoted = table.separator == "\t"
	var units timeUnits
	for row := range table.Rows(header) {
		// As published, some files end mid-line, and a typed Tab or Enter breaks its row.
		if len(row) <= columns[4] {
			c.Skipped++
			continue
		}
		var key Key
		key.Press, key.Release = table.Number(header, columns[2]), table.Number(header, columns[3])
		key.Identity = parseKeyCode(row[columns[4]])
		units.observe(table, key.Press, key.Release)
		session := c.named(table, row[columns[0]], row[columns[1]])
		session.byTime = true
		c.add(table, session, key)
	}
	return cmp.Or(table.Err(), units.check(table))
}
