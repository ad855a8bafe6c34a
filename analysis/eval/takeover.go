package eval

import (
	"fmt"
	"math"
	"slices"

	"keyprint/analysis/datasets"
	"keyprint/analysis/parallel"
	"keyprint/analysis/progress"
	"keyprint/analysis/replay"
	"keyprint/schemas"
)

// dailyKeys is the amount of typing at which false alarms are stated for a day.
const dailyKeys = 5000

type outcomes struct{ genuine, takeovers []replay.Outcome }

// Takeover plays each person's trials through the whole pipeline.
func Takeover(corpus *datasets.Corpus, pipeline *replay.Pipeline, enrolKeys int, typing string) (*Report, error) {
	variation, known := Variations[typing]
	if !known {
		return nil, fmt.Errorf("no kind of typing %.40q; see --help", typing)
	}
	people := Eligible(corpus)
	if err := tooFew(len(people), 2, eligible); err != nil {
		return nil, err
	}
	progress.Begin("playing trials", "people", len(people))
	results := parallel.Map(people, func(owner int, person *datasets.Session) outcomes {
		defer progress.Add(1)
		trials, enrolled := TrialsOf(people, owner), pipeline.NewUser()
		if variation.AtEnrolment {
			variation.Apply(trials.Enrolment)
		}
		enrolled.Play(&datasets.Session{User: person.User, ID: "enrolment", Keys: trials.Enrolment[:enrolKeys]})
		try := func(sessions [][]datasets.Key) (played []replay.Outcome) {
			for _, keys := range sessions {
				variation.Apply(keys)
				played = append(played, enrolled.Clone().Play(&datasets.Session{User: person.User, ID: "trial", Keys: keys}))
			}
			return played
		}
		return outcomes{try(trials.Genuine), try(trials.Takeovers)}
	})
	return &Report{
		Protocol: "takeover", People: len(people), Figures: takeoverFigures(results), Detail: takeoverDetail(people, results),
		Setting: fmt.Sprintf("model %s, policy %s, %d keys enrolled, typing %s", pipeline.Model.ID, pipeline.Policy.ID, enrolKeys, typing),
	}, nil
}

// IntruderKeys is how many keys the intruder had typed at the first high state, if that came in their turn.
func IntruderKeys(takeover replay.Outcome) (keys uint64, caught bool) {
	if takeover.FirstHighKey == nil || *takeover.FirstHighKey <= LeadKeys {
		return 0, false
	}
	return *takeover.FirstHighKey - LeadKeys, true
}

func count(played []replay.Outcome, holds func(replay.Outcome) bool) share {
	counted := share{trials: float64(len(played))}
	for _, outcome := range played {
		if holds(outcome) {
			counted.of++
		}
	}
	return counted
}

func takeoverDetail(people []*datasets.Session, results []outcomes) Detail {
	detail := Detail{Measure: "trials that went wrong, %"}
	for i, person := range results {
		missed := 0.0
		for _, takeover := range person.takeovers {
			keys, caught := IntruderKeys(takeover)
			if detail.KeysUntilCaught = append(detail.KeysUntilCaught, float64(keys)); !caught {
				missed, detail.KeysUntilCaught[len(detail.KeysUntilCaught)-1] = missed+1, math.Inf(1)
			}
		}
		alarms := count(person.genuine, func(o replay.Outcome) bool { return o.FirstHighKey != nil })
		detail.Served = append(detail.Served, Served{
			people[i].User, percent([]share{alarms, {missed, float64(len(person.takeovers))}}),
			fmt.Sprintf("%.0f of %.0f own sessions alarmed; %.0f of %d takeovers missed", alarms.of, alarms.trials, missed, len(person.takeovers)),
		})
	}
	return detail
}

func takeoverFigures(results []outcomes) []Figure {
	genuine := func(name string, holds func(replay.Outcome) bool) Figure {
		return shareFigure(name, results, bad, func(person outcomes) share { return count(person.genuine, holds) })
	}
	alarms := genuine("false_alarms_percent", func(o replay.Outcome) bool { return o.FirstHighKey != nil })
	const daily = 1000 * dailyKeys / SessionKeys / 100
	figures := []Figure{
		alarms,
		{Name: "false_alarms_per_1000_users_typing_5000_keys", Value: alarms.Value * daily, Low: alarms.Low * daily, High: alarms.High * daily},
		genuine("owners_reaching_medium_percent", func(o replay.Outcome) bool { return o.First(schemas.Risk_MEDIUM, schemas.Risk_HIGH) != nil }),
		genuine("owners_left_unknown_percent", func(o replay.Outcome) bool { return o.State == schemas.Risk_UNKNOWN.Name() }),
	}
	for _, within := range []uint64{150, 300, SessionKeys} {
		figures = append(figures, shareFigure(fmt.Sprintf("caught_within_%d_keys_percent", within), results, good, func(person outcomes) share {
			return count(person.takeovers, func(o replay.Outcome) bool {
				keys, caught := IntruderKeys(o)
				return caught && keys <= within
			})
		}))
	}
	return append(figures, Resample("median_keys_until_caught", results, func(people []outcomes) float64 {
		var needed []uint64
		for _, person := range people {
			for _, takeover := range person.takeovers {
				if keys, caught := IntruderKeys(takeover); caught {
					needed = append(needed, keys)
				}
			}
		}
		if slices.Sort(needed); len(needed) == 0 {
			return 0
		}
		return float64(needed[len(needed)/2])
	}))
}
