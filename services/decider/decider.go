// Package decider adds up each session's evidence, and opens, updates and closes its findings.
package decider

import (
	"errors"
	"time"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/evidence"
	"keyprint/shared/finding"
	"keyprint/shared/session"
	"keyprint/shared/stage"
	"keyprint/shared/store"
)

// What is remembered of a user.
const (
	maxSessions     = 256
	maxObservations = 12
	idleLimit       = 7 * 24 * time.Hour
)

type turn = stage.Turn[*schemas.DeciderState, *schemas.ScoreRecord, *finding.Alert]

// Stage leads from scores to alerts. It has no settings: a score carries its policy's thresholds.
var Stage = stage.Stage[*schemas.DeciderState, *schemas.ScoreRecord, *finding.Alert]{
	Name: store.Decider, From: bus.Scores, To: bus.Alerts,
	Prompt: true, Check: check, Encode: (*finding.Alert).Record,
	Step: func(turns []turn) {
		for i := range turns {
			step{&turns[i], turns[i].Input.Envelope.TimeMs}.take()
		}
	},
	Aliases: func(state *schemas.DeciderState) (aliases []string) {
		for _, each := range state.Sessions {
			aliases = append(aliases, session.Alias(each.Id))
		}
		return aliases
	},
}

func check(record *schemas.ScoreRecord) error {
	score := record.GetScore()
	medium, high := score.GetThresholds().GetMedium(), score.GetThresholds().GetHigh()
	switch {
	case record.Envelope.Counter == 0:
		return schemas.ErrNoCounter
	case record.Event == nil:
		return schemas.ErrNoEvent
	case record.GetErasure() != nil:
		return nil
	case score != nil && (!schemas.Finite(score.Distance, score.Evidence, medium, 2*high, score.Verdict.GetPValue()) || medium <= 0 || high < medium):
		return errors.New("the score or its thresholds are out of range")
	}
	return record.Source.Check()
}

type step struct {
	*turn
	nowMS int64
}

func (s step) take() {
	state, record := s.State, s.Input
	if record.Envelope.Counter <= state.Counter {
		return
	}
	state.Counter, state.User, s.Changed = record.Envelope.Counter, record.Envelope.User, true
	if record.GetErasure() != nil {
		s.abandon(state.Sessions, "the user was erased")
		*state = schemas.DeciderState{Counter: state.Counter, ErasedAtMs: s.nowMS}
		return
	}
	if record.Profile != nil {
		state.Profile = record.Profile
	}
	current := stage.Touch(&state.Sessions,
		func(known *schemas.Session) bool { return known.Id == record.Source.Session },
		func() *schemas.Session { return &schemas.Session{Id: record.Source.Session} })
	current.UsedAtMs, current.Device = s.nowMS, record.Source.Device

	if history := current.Finding.GetHistory(); len(history) > 0 && record.Source.VouchedAtMs > history[len(history)-1].TimeMs {
		// Nothing has been compared since, so the session starts afresh and not as low.
		current.Evidence, current.Observations = 0, nil
		s.move(current, schemas.Risk_UNKNOWN, "the owner authenticated again")
	}
	if score := record.GetScore(); score != nil {
		s.observe(current, score)
	}
	s.abandon(stage.Expire(&state.Sessions, s.nowMS-idleLimit.Milliseconds(), maxSessions), "the session is no longer followed")
}

func (s step) observe(current *schemas.Session, score *schemas.Score) {
	current.Keys += uint64(score.Keys)
	if score.Verdict != nil {
		answer := &schemas.Answer{Session: current.Id, Score: score}
		s.State.Answers = stage.Latest(append(s.State.Answers, answer), schemas.RememberedAttempts)
	}
	if score.Outcome != schemas.Score_COMPARED {
		if score.Verdict == nil {
			current.Outcome = score.Outcome
			current.Uncompared++
		}
		return
	}
	current.Compared++
	current.Outcome, current.Uncompared, current.ComparedAtMs = score.Outcome, 0, s.nowMS
	if current.Evidence = evidence.Accumulate(current.Evidence, score.Evidence, score.Thresholds); current.Evidence == 0 {
		current.Observations = nil
		s.move(current, schemas.Risk_LOW, "the typing is the owner's again")
		return
	}
	observation := &schemas.Observation{TimeMs: s.nowMS, Keys: current.Keys, Score: score}
	current.Observations = stage.Latest(append(current.Observations, observation), maxObservations)
	// One comparison decides nothing, and a risk falls only once all its evidence is gone, so that a
	// session near a threshold makes one finding and not many.
	if len(current.Observations) > 1 {
		s.move(current, max(current.Risk, evidence.Level(current.Evidence, score.Thresholds)), "")
	}
}

// move changes a session's risk. The cause is for a finding that this closes.
func (s step) move(current *schemas.Session, risk schemas.Risk, cause string) {
	changed := risk != current.Risk
	if current.Risk = risk; changed && (current.Finding != nil || risk >= schemas.Risk_MEDIUM) {
		s.Outputs = append(s.Outputs, finding.Report(s.State.User, current, cause, s.nowMS))
	}
}

func (s step) abandon(sessions []*schemas.Session, cause string) {
	for _, each := range sessions {
		s.move(each, schemas.Risk_UNKNOWN, cause)
	}
}
