// Package scorer embeds windows, measures their distance from the user's enrolment mean and weighs
// it as evidence. It owns the profiles.
package scorer

import (
	"cmp"
	"fmt"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/evidence"
	"keyprint/shared/keystroke"
	"keyprint/shared/profile"
	"keyprint/shared/stage"
	"keyprint/shared/store"
	"keyprint/shared/typeformer"
)

// phraseModel is what a phrase's score names as its model.
const phraseModel = "ellipsoid"

// Stage leads from windows to scores.
type Stage = stage.Stage[*schemas.Profile, *schemas.WindowRecord, *schemas.ScoreRecord]

type turn = stage.Turn[*schemas.Profile, *schemas.WindowRecord, *schemas.ScoreRecord]

type scorer struct {
	model  *typeformer.Model
	policy *evidence.Policy
}

// New makes the stage for a model and a policy.
func New(model *typeformer.Model, policy *evidence.Policy) (Stage, error) {
	if model.Keys != keystroke.WindowKeys {
		return Stage{}, fmt.Errorf("the model reads windows of %d keys, but the pipeline cuts %d", model.Keys, keystroke.WindowKeys)
	}
	s := scorer{model, policy}
	return Stage{
		Name: store.Scorer, From: bus.Windows, To: bus.Scores,
		Check: check, Step: s.step, Encode: stage.Encode[*schemas.ScoreRecord], NeedsArchive: s.needsArchive,
		Split: func(p *schemas.Profile) (cached, archive *schemas.Profile) {
			return &schemas.Profile{Counter: p.Counter, Templates: p.Templates}, &schemas.Profile{Enrolments: p.Enrolments, Phrases: p.Phrases}
		},
	}, nil
}

func check(record *schemas.WindowRecord) error {
	if record.Envelope.Counter == 0 {
		return schemas.ErrNoCounter
	}
	switch event := record.Event.(type) {
	case *schemas.WindowRecord_Window:
		if keys := len(event.Window.Classes); keys != keystroke.WindowKeys {
			return fmt.Errorf("the window has %d keys, not %d", keys, keystroke.WindowKeys)
		}
		return cmp.Or(record.Source.Check(), keystroke.CheckStrokes(event.Window))
	case *schemas.WindowRecord_Phrase:
		return cmp.Or(record.Source.Check(), event.Phrase.Check())
	case *schemas.WindowRecord_Opening:
		return record.Source.Check()
	case nil:
		return schemas.ErrNoEvent
	}
	return nil
}

func (s scorer) needsArchive(p *schemas.Profile, record *schemas.WindowRecord) bool {
	if record.GetWindow() == nil {
		return record.GetOpening() == nil
	}
	return mayEnrol(p, record) || profile.Outdated(p, s.model)
}

func mayEnrol(p *schemas.Profile, record *schemas.WindowRecord) bool {
	return record.Source.Vouched() && profile.Open(profile.TemplateOf(p, record.Source.Device), record.Envelope.TimeMs)
}

func (s scorer) step(turns []turn) {
	windows := s.embed(turns)
	for i := range turns {
		t := &turns[i]
		// A repeat from after the profile's last change meets the same profile, and is scored the same.
		if t.Input.Envelope.Counter <= t.State.Counter {
			continue
		}
		output := &schemas.ScoreRecord{Envelope: t.Input.Envelope, Source: t.Input.Source}
		switch event := t.Input.Event.(type) {
		case *schemas.WindowRecord_Window:
			output.Event = &schemas.ScoreRecord_Score{Score: s.scoreWindow(t, &windows[i])}
		case *schemas.WindowRecord_Phrase:
			output.Event = &schemas.ScoreRecord_Score{Score: s.scorePhrase(t, event.Phrase)}
		case *schemas.WindowRecord_Opening:
			output.Event = &schemas.ScoreRecord_Opening{Opening: event.Opening}
		case *schemas.WindowRecord_Erasure:
			t.State.Reset()
			output.Event, t.Changed = &schemas.ScoreRecord_Erasure{Erasure: event.Erasure}, true
		}
		if t.Changed {
			t.State.Counter, output.Profile = t.Input.Envelope.Counter, profile.Summarise(t.State)
		}
		t.Outputs = []*schemas.ScoreRecord{output}
	}
}

// embed runs the model once for the batch, on the windows that could be compared or enrolled.
func (s scorer) embed(turns []turn) []profile.Window {
	windows, enrolling := make([]profile.Window, len(turns)), map[*schemas.Profile]bool{}
	var wanted []*profile.Window
	var strokes []*schemas.Strokes
	for i, t := range turns {
		window := &windows[i]
		if window.Strokes = t.Input.GetWindow(); window.Strokes == nil {
			continue
		}
		if window.Description = keystroke.Describe(window.Strokes); t.Input.Source.Vouched() {
			enrolling[t.State] = true
		}
		if _, unusable := window.Unusable(); !unusable && (len(t.State.Templates) > 0 || enrolling[t.State]) {
			wanted, strokes = append(wanted, window), append(strokes, window.Strokes)
		}
	}
	embeddings := s.model.Embed(make([]float32, 0, len(wanted)*s.model.Size), strokes...)
	for i, window := range wanted {
		window.Embedding = embeddings[i*s.model.Size:][:s.model.Size]
	}
	return windows
}

func (s scorer) scoreWindow(t *turn, window *profile.Window) *schemas.Score {
	score := &schemas.Score{Keys: keystroke.WindowKeys, Thresholds: s.policy.Thresholds, Model: s.model.ID, Policy: s.policy.ID}
	if outcome, unusable := window.Unusable(); unusable {
		score.Outcome = outcome
		return score
	}
	if profile.Outdated(t.State, s.model) {
		profile.Reembed(t.State, s.model)
		t.Changed = true
	}
	device := t.Input.Source.Device
	template := profile.TemplateOf(t.State, device)
	if template.GetWindows() >= profile.ReadyWindows {
		comparison := profile.Compare(template, window)
		weight, excused := s.policy.Weigh(comparison)
		if score.Outcome, score.Distance, score.Evidence = schemas.Score_COMPARED, float32(comparison.Distance), weight; excused {
			score.Outcome = schemas.Score_INCONCLUSIVE
		}
		score.Rhythm, score.UsualRhythm = window.Rhythm, template.Rhythm
	}
	if mayEnrol(t.State, t.Input) && (score.Outcome != schemas.Score_INCONCLUSIVE || template.Windows < profile.YoungWindows) {
		t.Changed = true
		if profile.Offer(t.State, device, window, score.Evidence, s.policy.Thresholds, s.model.ID, t.Input.Envelope.TimeMs) {
			score.Evidence = min(score.Evidence, 0) // It is the owner's typing now, by definition.
		}
	}
	return score
}

func (s scorer) scorePhrase(t *turn, phrase *schemas.Phrase) *schemas.Score {
	score := &schemas.Score{Thresholds: s.policy.Thresholds, Model: phraseModel, Policy: s.policy.ID}
	if profile.JudgePhrase(t.State, t.Input.Source, phrase, t.Input.Envelope.TimeMs, score); score.Outcome == schemas.Score_COMPARED {
		score.Evidence = s.policy.WeighPhrase(score.Verdict.Accepted)
	}
	if t.Changed = score.Verdict.Enrolled; t.Changed {
		score.Evidence = min(score.Evidence, 0)
	}
	return score
}
