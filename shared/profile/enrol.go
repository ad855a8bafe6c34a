package profile

import (
	"slices"
	"time"

	"keyprint/schemas"
	"keyprint/shared/evidence"
	"keyprint/shared/keystroke"
	"keyprint/shared/typeformer"
)

// The sizes of an enrolment, in windows.
const (
	// ReadyWindows are enough to compare with.
	ReadyWindows = 5
	// YoungWindows are taken unless they would raise a high alert: a small enrolment cannot tell the
	// owner's odd windows from a stranger's, and needs them to learn the owner's range.
	YoungWindows = 20
	// FullWindows are kept. From then on a new one replaces the oldest.
	FullWindows = 40
)

// adaptInterval bounds how fast a full enrolment can be changed.
const adaptInterval = 10 * time.Minute

// TemplateOf returns the profile's template for a device, or nil.
func TemplateOf(profile *schemas.Profile, device schemas.Device) *schemas.Template {
	for _, template := range profile.Templates {
		if template.Device == device {
			return template
		}
	}
	return nil
}

// Open reports whether a vouched window would have any effect on the template, which may be nil.
func Open(template *schemas.Template, nowMS int64) bool {
	return template.GetWindows() < FullWindows || nowMS >= template.AdaptsAtMs
}

// Offer enrols a vouched window, unless the vouched typing up to it looks like someone else's.
// Its evidence is zero while the template is not ready. The template must be Open.
func Offer(profile *schemas.Profile, device schemas.Device, window *Window, weight float32, thresholds *schemas.Thresholds, model string, nowMS int64) bool {
	template := TemplateOf(profile, device)
	if template == nil {
		template = &schemas.Template{Device: device, Model: model}
		profile.Templates = append(profile.Templates, template)
		profile.Enrolments = append(profile.Enrolments, &schemas.Enrolment{Device: device})
	}
	template.Doubt = evidence.Accumulate(template.Doubt, weight, thresholds)
	if template.Doubt >= thresholds.High || template.Doubt > 0 && template.Windows >= YoungWindows {
		return false
	}
	enrolment := profile.Enrolments[slices.Index(profile.Templates, template)]
	// Cloned, or the profile would keep its whole batch's embeddings alive.
	enrolment.Windows = append(enrolment.Windows, &schemas.Enrolment_Window{Strokes: window.Strokes, Embedding: slices.Clone(window.Embedding)})
	if len(enrolment.Windows) >= FullWindows {
		enrolment.Windows = enrolment.Windows[len(enrolment.Windows)-FullWindows:]
		// Nothing is watched until then, so the next change starts from doubt and must earn its place.
		template.AdaptsAtMs, template.Doubt = nowMS+adaptInterval.Milliseconds(), thresholds.Medium
	}
	derive(template, enrolment)
	Blend(template, window)
	return true
}

func derive(template *schemas.Template, enrolment *schemas.Enrolment) {
	embeddings := make([][]float32, len(enrolment.Windows))
	for i, window := range enrolment.Windows {
		embeddings[i] = window.Embedding
	}
	Derive(template, embeddings)
}

// Outdated reports whether another model made any of the profile's templates.
func Outdated(profile *schemas.Profile, model *typeformer.Model) bool {
	return slices.ContainsFunc(profile.Templates, func(template *schemas.Template) bool { return template.Model != model.ID })
}

// Reembed makes every template anew from its enrolment's windows.
func Reembed(profile *schemas.Profile, model *typeformer.Model) {
	for i, enrolment := range profile.Enrolments {
		for _, window := range enrolment.Windows {
			window.Embedding = model.Embed(nil, window.Strokes)
		}
		profile.Templates[i].Model = model.ID
		derive(profile.Templates[i], enrolment)
	}
}

// Summarise tells how far each enrolment has come.
func Summarise(profile *schemas.Profile) *schemas.ProfileSummary {
	summary := &schemas.ProfileSummary{}
	for _, template := range profile.Templates {
		summary.Parts = append(summary.Parts, &schemas.ProfileSummary_Part{
			Device: template.Device, Enrolled: template.Windows * keystroke.WindowKeys, Ready: template.Windows >= ReadyWindows,
		})
	}
	for _, phrase := range profile.Phrases {
		summary.Parts = append(summary.Parts, &schemas.ProfileSummary_Part{
			Device: phrase.Device, Phrase: phrase.Name, Enrolled: uint32(len(phrase.Samples)), Ready: len(phrase.Samples) >= ReadySamples,
		})
	}
	return summary
}
