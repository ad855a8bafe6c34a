// Package calibrate fits a policy to recorded typing: the weights of its evidence, and thresholds
// that keep to a budget of false alarms.
package calibrate

import (
	"errors"
	"fmt"
	"slices"

	"keyprint/analysis/datasets"
	"keyprint/analysis/eval"
	"keyprint/analysis/parallel"
	"keyprint/schemas"
	"keyprint/shared/evidence"
	"keyprint/shared/keystroke"
	"keyprint/shared/profile"
	"keyprint/shared/typeformer"
)

// leastPeople give about a hundred genuine sessions, without which a budget near 1% means nothing.
const leastPeople = 40

// methods lists the terms that each kind of policy may weigh.
var methods = map[string][]string{
	evidence.Distance:     {"constant", "distance"},
	evidence.Uncalibrated: {"constant", "relative_distance"},
	evidence.Calibrated: slices.DeleteFunc(slices.Clone(evidence.TermNames[:]), func(name string) bool {
		return name == "distance" || name == "relative_distance"
	}),
}

// trial is a session's comparisons, one for each window; nil is a window that cannot be compared.
type trial []*evidence.Comparison

// trials are one corpus's, against enrolments of one size.
type trials struct{ genuine, takeovers []trial }

// Fit makes a policy. Each corpus counts equally, and each must keep to the budget by itself: the
// share of owners' 1,000-key sessions that may reach high at the balanced sensitivity.
func Fit(corpora []*datasets.Corpus, model *typeformer.Model, method string, budget float64) (*evidence.File, error) {
	terms, known := methods[method]
	if !known {
		return nil, fmt.Errorf("the method is %.40q; write %s, %s or %s", method, evidence.Calibrated, evidence.Distance, evidence.Uncalibrated)
	}
	if budget <= 0 || budget > 0.1 {
		return nil, errors.New("the budget of false alarms must be above 0 and at most 10 percent")
	}
	if model.Keys != keystroke.WindowKeys {
		return nil, fmt.Errorf("the model reads windows of %d keys, but the pipeline cuts %d", model.Keys, keystroke.WindowKeys)
	}
	var everySize, fullSize []trials
	for i, corpus := range corpora {
		people := eval.Eligible(corpus)
		if len(people) < leastPeople {
			return nil, fmt.Errorf("corpus %d has %d people with 2,000 keys or more; calibration needs %d", i+1, len(people), leastPeople)
		}
		windows := parallel.Map(people, func(_ int, person *datasets.Session) []*profile.Window { return embed(person.Keys, model) })
		// A tired owner is still the owner, so the weights also see everyone slow down after enrolment.
		slowed := parallel.Map(people, func(i int, person *datasets.Session) []*profile.Window {
			later := slices.Clone(person.Keys[eval.EnrolKeys:])
			eval.Variations["slower"].Apply(later)
			return slices.Concat(windows[i][:enrolWindows], embed(later, model))
		})
		everySize = append(everySize, compareAll(slowed, enrolWindows))
		for _, size := range []int{profile.ReadyWindows, 2 * profile.ReadyWindows, enrolWindows} {
			everySize = append(everySize, compareAll(windows, size))
		}
		fullSize = append(fullSize, everySize[len(everySize)-1])
	}
	weights, err := regress(everySize, terms)
	if err != nil {
		return nil, err
	}
	file := &evidence.File{Name: method, Model: model.ID, Weights: weights}
	if method == evidence.Uncalibrated {
		file.Model = ""
	}
	return file, setThresholds(file, fullSize, budget)
}

const (
	enrolWindows   = eval.EnrolKeys / keystroke.WindowKeys
	sessionWindows = eval.SessionKeys / keystroke.WindowKeys
	leadWindows    = eval.LeadKeys / keystroke.WindowKeys
)

func embed(keys []datasets.Key, model *typeformer.Model) (windows []*profile.Window) {
	strokes := keystroke.Cut(datasets.Strokes(keys), keystroke.WindowKeys)
	embeddings := model.Embed(nil, strokes...)
	for i, each := range strokes {
		window := &profile.Window{Description: keystroke.Describe(each), Strokes: each, Embedding: embeddings[i*model.Size:][:model.Size]}
		if _, unusable := window.Unusable(); unusable {
			window = nil
		}
		windows = append(windows, window)
	}
	return windows
}

// compareAll cuts the takeover protocol's trials, whose bounds all fall between windows.
func compareAll(people [][]*profile.Window, size int) (all trials) {
	for owner, own := range people {
		template, embeddings := &schemas.Template{}, [][]float32{}
		for _, window := range own[:enrolWindows] {
			if window != nil && len(embeddings) < size {
				embeddings = append(embeddings, window.Embedding)
				profile.Derive(template, embeddings)
				profile.Blend(template, window)
			}
		}
		if len(embeddings) < profile.ReadyWindows {
			continue
		}
		compare := func(windows []*profile.Window) trial {
			compared := make(trial, len(windows))
			for i, window := range windows {
				if window != nil {
					compared[i] = new(profile.Compare(template, window))
				}
			}
			return compared
		}
		// Sessions overlap by half, so that a run of odd windows is not missed for lying across a cut.
		for from := enrolWindows; from+sessionWindows <= len(own); from += sessionWindows / 2 {
			all.genuine = append(all.genuine, compare(own[from:][:sessionWindows]))
		}
		for next := 1; next <= 3*eval.Intruders; next++ {
			intruder := people[(owner+next)%len(people)]
			all.takeovers = append(all.takeovers, compare(slices.Concat(own[enrolWindows:][:leadWindows], intruder[enrolWindows:][:sessionWindows])))
		}
	}
	return all
}
