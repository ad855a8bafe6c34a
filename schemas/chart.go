package schemas

// Whole reports whether the chart's columns are of one length.
func (c *Chart) Whole() bool {
	n := len(c.GetTimeMs())
	return len(c.GetKeys()) == n && len(c.GetOutcomes()) == n && len(c.GetDistance()) == n && len(c.GetEvidence()) == n && len(c.GetSum()) == n
}

// KeepLatest drops all but so many points.
func (c *Chart) KeepLatest(points int) {
	from := max(0, len(c.TimeMs)-points)
	c.TimeMs, c.Keys, c.Outcomes = c.TimeMs[from:], c.Keys[from:], c.Outcomes[from:]
	c.Distance, c.Evidence, c.Sum = c.Distance[from:], c.Evidence[from:], c.Sum[from:]
}

// Extend appends the points of a later chart of the same session that this one lacks.
func (c *Chart) Extend(later *Chart) {
	for i, timeMS := range later.GetTimeMs() {
		if last := len(c.TimeMs) - 1; last < 0 || timeMS > c.TimeMs[last] || later.Keys[i] > c.Keys[last] {
			c.TimeMs, c.Keys, c.Outcomes = append(c.TimeMs, timeMS), append(c.Keys, later.Keys[i]), append(c.Outcomes, later.Outcomes[i])
			c.Distance, c.Evidence, c.Sum = append(c.Distance, later.Distance[i]), append(c.Evidence, later.Evidence[i]), append(c.Sum, later.Sum[i])
		}
	}
}
