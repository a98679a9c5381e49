package schedule

import "time"

// nextStart returns the first start of a window that is later than after, or the zero time if there is none.
//
// Each time on the wall clock starts one window, also on the days when clocks change: a time that is skipped counts
// as that much later, and one that comes twice counts the first time.
func (c *Calendar) nextStart(after time.Time) time.Time {
	const longestShift = 2 * time.Hour
	// Just after a gap, a start that fell into it is still to come.
	wall := after.UTC().Add(min(c.offset(after), c.offset(after.Add(-longestShift))))
	for {
		next, err := c.cron.NextFireTime(wall.UnixNano())
		if err != nil {
			return time.Time{}
		}
		wall = time.Unix(0, next).UTC()
		if start := c.instant(wall); start.After(after) {
			return start
		}
	}
}

// instant returns when the clocks of the location show what wall shows in UTC.
func (c *Calendar) instant(wall time.Time) time.Time {
	const day = 24 * time.Hour
	before, later := c.offset(wall.Add(-day)), c.offset(wall.Add(day))
	if c.offset(wall.Add(-before)) != before && c.offset(wall.Add(-later)) == later {
		return wall.Add(-later)
	}
	return wall.Add(-before)
}

func (c *Calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.location).Zone()
	return time.Duration(seconds) * time.Second
}
