// Package session works out a session's state when it is asked for, since silence is evidence that
// no record carries.
package session

import (
	"slices"
	"time"

	"keyprint/schemas"
	"keyprint/shared/explain"
)

const (
	// Silence is how long a comparison speaks for a session.
	Silence = 5 * time.Minute
	// blindWindows in a row that could not be compared are as good as silence.
	blindWindows = 3
)

// Status is a session as the API shows it.
type Status struct {
	User    string   `json:"user"`
	Session string   `json:"session"`
	State   string   `json:"state"`
	Keys    uint64   `json:"keys"`
	Reasons []string `json:"reasons"`
	// Evidence is the sequential test's sum.
	Evidence float32 `json:"evidence"`
	// Finding is the uid of the open finding.
	Finding string `json:"finding,omitempty"`
}

// Alias is the name that a session's user can be found under.
func Alias(id string) string { return "session\xff" + id } // No user's name has such a byte.

// Find returns one of the user's sessions, or nil.
func Find(user *schemas.DeciderState, id string) *schemas.Session {
	if i := slices.IndexFunc(user.GetSessions(), func(s *schemas.Session) bool { return s.Id == id }); i >= 0 {
		return user.Sessions[i]
	}
	return nil
}

// StatusAt never lets a lack of evidence pass for low, or take the place of high.
func StatusAt(user *schemas.DeciderState, s *schemas.Session, nowMS int64) Status {
	risk, lack := schemas.Risk_UNKNOWN, ""
	switch {
	case s.Risk == schemas.Risk_HIGH:
		risk = s.Risk
	case s.Finding == nil && !user.Profile.Ready(s.Device) && (s.Compared == 0 || s.Uncompared > 0):
		risk, lack = schemas.Risk_LEARNING, explain.Outcome(schemas.Score_LEARNING)
	case s.Uncompared >= blindWindows && s.Outcome != schemas.Score_LEARNING:
		lack = explain.Outcome(s.Outcome)
	case s.Risk == schemas.Risk_UNKNOWN:
		lack = "too little typing has been compared"
	case nowMS-s.ComparedAtMs >= Silence.Milliseconds():
		lack = "no typing has been compared for five minutes"
	default:
		risk = s.Risk
	}
	status := Status{
		User: user.User, Session: s.Id, State: risk.Name(), Keys: s.Keys, Reasons: []string{}, Evidence: s.Evidence, Finding: s.Finding.GetUid(),
	}
	if lack != "" {
		status.Reasons = append(status.Reasons, lack)
	}
	status.Reasons = append(status.Reasons, explain.Observations(s.Observations)...)
	return status
}
