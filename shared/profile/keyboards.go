package profile

import (
	"slices"

	"keyprint/schemas"
)

// maxKeyboards of a kind of device are kept: the first, and the latest of the others.
const maxKeyboards = 3

func onTrial(template *schemas.Template) bool {
	return template.TrialMs > 0 && template.Windows < ReadyWindows
}

func trialOf(profile *schemas.Profile, device schemas.Device) *schemas.Template {
	if i := slices.IndexFunc(profile.Templates, func(t *schemas.Template) bool { return t.Device == device && onTrial(t) }); i >= 0 {
		return profile.Templates[i]
	}
	return nil
}

// BeginTrial lets the typing under an authentication become a further keyboard. Before is the
// embedding that it must resemble, or nil if the host has vouched for a new keyboard outright.
func BeginTrial(profile *schemas.Profile, source *schemas.Source, before []float32, model string) {
	var ready, begun bool
	for _, template := range profile.Templates {
		if template.Device == source.Device {
			ready, begun = ready || template.Windows >= ReadyWindows, begun || template.TrialMs == source.VouchedAtMs
		}
	}
	if !ready || begun {
		return
	}
	trial := trialOf(profile, source.Device)
	if trial == nil {
		trial = add(profile, &schemas.Template{Device: source.Device, Model: model})
	}
	if trial.TrialMs = source.VouchedAtMs; trial.Windows == 0 {
		trial.Mean = slices.Clone(before)
	}
}

// Try enrols a window in the keyboard that is on trial under its authentication, if it is more like
// that one than like the nearest known one. If the first is not, the trial ends: the typing before
// the authentication was someone else's.
func Try(profile *schemas.Profile, source *schemas.Source, window *Window, nearest *Match) (joined, completed bool) {
	trial := trialOf(profile, source.Device)
	if trial == nil || trial.TrialMs != source.VouchedAtMs {
		return false, false
	}
	if len(trial.Mean) > 0 && Compare(trial, window).Similarity <= nearest.Similarity {
		drop(profile, func(template *schemas.Template) bool { return template == trial && trial.Windows == 0 })
		return false, false
	}
	if enrol(profile, trial, window, source.Session); onTrial(trial) {
		return true, false
	}
	keyboards := slices.DeleteFunc(slices.Clone(profile.Templates), func(t *schemas.Template) bool { return t.Device != source.Device })
	if len(keyboards) > maxKeyboards {
		drop(profile, func(template *schemas.Template) bool { return template == keyboards[1] })
	}
	return true, true
}
