// Package replay takes recorded typing through the live pipeline's steps, with no bus, store or clock.
package replay

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"keyprint/analysis/datasets"
	"keyprint/analysis/parallel"
	"keyprint/schemas"
	"keyprint/services/decider"
	"keyprint/services/scorer"
	"keyprint/services/windower"
	"keyprint/shared/evidence"
	"keyprint/shared/finding"
	"keyprint/shared/keystroke"
	"keyprint/shared/session"
	"keyprint/shared/typeformer"
)

// recordsAtOnce bounds the memory of a long session.
const recordsAtOnce = 256

// Pipeline is a model and a policy, ready to play sessions. It is safe for concurrent use.
type Pipeline struct {
	Model  *typeformer.Model
	Policy *evidence.Policy
	scorer scorer.Stage
}

// New makes a pipeline.
func New(model *typeformer.Model, policy *evidence.Policy) (*Pipeline, error) {
	stage, err := scorer.New(model, policy)
	return &Pipeline{model, policy, stage}, err
}

// Outcome is what became of a session, as of its last key.
type Outcome struct {
	session.Status
	// FirstHighKey is how many keys had been typed when it first became high, if it did.
	FirstHighKey *uint64          `json:"first_high_key"`
	Alerts       []*finding.Alert `json:"-"`
}

// Corpus plays every session, and returns the outcomes in the sessions' order.
func (p *Pipeline) Corpus(corpus *datasets.Corpus) []Outcome {
	outcomes, position := make([]Outcome, len(corpus.Sessions)), map[*datasets.Session]int{}
	for i, each := range corpus.Sessions {
		position[each] = i
	}
	parallel.Map(corpus.People(), func(_ int, person datasets.Person) struct{} {
		user := p.NewUser()
		for _, each := range person.Sessions {
			outcomes[position[each]] = user.Play(each)
		}
		return struct{}{}
	})
	return outcomes
}

// User is every stage's state of one user.
type User struct {
	pipeline *Pipeline
	windower *schemas.WindowerState
	profile  *schemas.Profile
	decider  *schemas.DeciderState
	nowMS    int64
}

// NewUser makes a user who has never typed.
func (p *Pipeline) NewUser() *User {
	return &User{p, &schemas.WindowerState{}, &schemas.Profile{}, &schemas.DeciderState{}, 0}
}

// Clone makes a user who can go on differently.
func (u *User) Clone() *User {
	return &User{u.pipeline, proto.CloneOf(u.windower), proto.CloneOf(u.profile), proto.CloneOf(u.decider), u.nowMS}
}

// Play types a session after those played before. It must have a key.
func (u *User) Play(played *datasets.Session) (outcome Outcome) {
	for records := range slices.Chunk(u.records(played), recordsAtOnce) {
		windows := windower.Stage.Apply(u.windower, records...)
		outcome.Alerts = append(outcome.Alerts, decider.Stage.Apply(u.decider, u.pipeline.scorer.Apply(u.profile, windows...)...)...)
	}
	outcome.Status = session.StatusAt(u.decider, session.Find(u.decider, played.ID), u.nowMS)
	for _, alert := range slices.Backward(outcome.Alerts) {
		if seen := alert.Evidences[0]; seen.Actor.Session.UID == played.ID && seen.Data.State == schemas.Risk_HIGH.Name() {
			outcome.FirstHighKey = &seen.Data.Keys
		}
	}
	return outcome
}

// records does what ingest would. Time is the file's, moved on where that would put a session
// before the one that it follows.
func (u *User) records(played *datasets.Session) (records []*schemas.KeystrokesRecord) {
	const latestMS, longestSessionMS = 4e12, 1e11
	requests := played.Requests(keystroke.WindowKeys)
	origin := requests[0].Keys[0].Press
	startMS, vouchedAtMS := max(u.nowMS+1, int64(max(0, min(origin, latestMS)))), int64(0)
	at := func(key datasets.Key) int64 {
		return max(u.nowMS, startMS+int64(max(0, min(key.Press-origin, longestSessionMS))))
	}
	for _, request := range requests {
		first := request.Keys[0]
		if !first.Vouched {
			vouchedAtMS = 0
		} else if vouchedAtMS == 0 {
			vouchedAtMS = max(at(first), u.nowMS+1)
		}
		u.nowMS = at(request.Keys[len(request.Keys)-1])
		record := &schemas.KeystrokesRecord{
			Envelope: &schemas.Envelope{Version: schemas.Version, User: played.User, TimeMs: u.nowMS},
			Source:   &schemas.Source{Session: played.ID, Device: first.Device, VouchedAtMs: vouchedAtMS},
		}
		if keys := datasets.Bare(request.Keys); request.Attempt != nil {
			record.Event = &schemas.KeystrokesRecord_Phrase{Phrase: keystroke.NewPhrase(request.Attempt.Phrase, request.Attempt.ID, keys, false)}
		} else {
			record.Event = &schemas.KeystrokesRecord_Batch{Batch: keystroke.NewBatch(strconv.Itoa(request.Page), request.Seq, keys, u.pipeline.Model.Alphabet)}
		}
		records = append(records, record)
	}
	return records
}
