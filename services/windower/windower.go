// Package windower cuts each session's keys into windows, counting every batch once and in order.
package windower

import (
	"cmp"
	"hash/fnv"
	"slices"
	"time"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/keystroke"
	"keyprint/shared/stage"
	"keyprint/shared/store"
)

// What is remembered of a user.
const (
	maxDrafts  = 256
	maxStreams = 512
	idleLimit  = 24 * time.Hour
)

type turn = stage.Turn[*schemas.WindowerState, *schemas.KeystrokesRecord, *schemas.WindowRecord]

// Stage leads from keystrokes to windows.
var Stage = stage.Stage[*schemas.WindowerState, *schemas.KeystrokesRecord, *schemas.WindowRecord]{
	Name: store.Windower, From: bus.Keystrokes, To: bus.Windows,
	Check: check, Encode: stage.Encode[*schemas.WindowRecord],
	Step: func(turns []turn) {
		for i := range turns {
			step{&turns[i], turns[i].Input.Envelope.TimeMs}.take()
		}
	},
}

func check(record *schemas.KeystrokesRecord) error {
	switch event := record.Event.(type) {
	case *schemas.KeystrokesRecord_Batch:
		return cmp.Or(record.Source.Check(), keystroke.CheckBatch(event.Batch))
	case *schemas.KeystrokesRecord_Phrase:
		return cmp.Or(record.Source.Check(), event.Phrase.Check())
	case nil:
		return schemas.ErrNoEvent
	}
	return nil
}

type step struct {
	*turn
	nowMS int64
}

func (s step) take() {
	state, record := s.State, s.Input
	switch {
	case record.GetErasure() != nil:
		// The counter goes on, or later stages would take the user's next records for repeats.
		*state = schemas.WindowerState{Counter: state.Counter, ErasedAtMs: max(state.ErasedAtMs, s.nowMS)}
		s.emit(&schemas.WindowRecord{Event: &schemas.WindowRecord_Erasure{Erasure: &schemas.Erasure{}}})
	case record.GetTick() != nil:
		if len(state.Waiting) == 0 {
			return
		}
	case state.ErasedAtMs > 0 && record.Source.IssuedAtMs <= state.ErasedAtMs:
		return
	case record.GetPhrase() != nil:
		s.announce(record.Source)
		s.pass(record.Source, record.GetPhrase())
	default:
		s.announce(record.Source)
		s.receive(record)
	}
	s.stopWaiting()
	stage.Expire(&state.Drafts, s.nowMS-idleLimit.Milliseconds(), maxDrafts)
	stage.Expire(&state.Streams, s.nowMS-idleLimit.Milliseconds(), maxStreams)
	s.Changed = true
}

func (s step) emit(output *schemas.WindowRecord) {
	s.State.Counter++
	output.Envelope = &schemas.Envelope{Version: schemas.Version, User: s.Input.Envelope.User, TimeMs: s.nowMS, Counter: s.State.Counter}
	s.Outputs = append(s.Outputs, output)
}

func (s step) draft(source *schemas.Source) *schemas.Draft {
	draft := stage.Touch(&s.State.Drafts,
		func(d *schemas.Draft) bool {
			return d.Source.Session == source.Session && d.Source.Device == source.Device
		},
		func() *schemas.Draft {
			return &schemas.Draft{Source: &schemas.Source{Session: source.Session, Device: source.Device}, AnnouncedMs: -1}
		})
	draft.UsedAtMs = s.nowMS
	return draft
}

// announce tells of a new session or authentication at once, not a window later.
func (s step) announce(source *schemas.Source) {
	if draft := s.draft(source); source.VouchedAtMs > draft.AnnouncedMs {
		draft.AnnouncedMs = source.VouchedAtMs
		s.emit(&schemas.WindowRecord{Source: source, Event: &schemas.WindowRecord_Opening{Opening: &schemas.Opening{}}})
	}
}

func (s step) pass(source *schemas.Source, phrase *schemas.Phrase) {
	if id := hash(source.Session, phrase.Name, phrase.Attempt); !slices.Contains(s.State.Attempts, id) {
		s.State.Attempts = stage.Latest(append(s.State.Attempts, id), schemas.RememberedAttempts)
		s.emit(&schemas.WindowRecord{Source: source, Event: &schemas.WindowRecord_Phrase{Phrase: phrase}})
	}
}

// cut adds a batch to its session's draft. Timeline is zero for keys that do not follow on from the
// stream's last ones.
func (s step) cut(record *schemas.KeystrokesRecord, timeline uint64) {
	batch, draft := record.GetBatch(), s.draft(record.Source)
	if draft.Stream != timeline || timeline == 0 || draft.Timeline == nil {
		draft.Stream, draft.Timeline = timeline, &schemas.Timeline{}
	}
	for i := range batch.Classes {
		if len(draft.Strokes.GetClasses()) == 0 {
			const keys = keystroke.WindowKeys
			draft.Strokes = &schemas.Strokes{Classes: make([]byte, 0, keys), HoldMs: make([]float32, 0, keys), GapMs: make([]float32, 0, keys)}
			draft.Source.VouchedAtMs = record.Source.VouchedAtMs
		}
		// A window is vouched for only as far as all of its keys are.
		draft.Source.VouchedAtMs = min(draft.Source.VouchedAtMs, record.Source.VouchedAtMs)
		if keystroke.Append(draft.Strokes, draft.Timeline, keystroke.KeyOf(batch, i)); len(draft.Strokes.Classes) == keystroke.WindowKeys {
			s.emit(&schemas.WindowRecord{Source: draft.Source, Event: &schemas.WindowRecord_Window{Window: draft.Strokes}})
			draft.Source, draft.Strokes = &schemas.Source{Session: draft.Source.Session, Device: draft.Source.Device}, nil
		}
	}
}

func hash(names ...string) uint64 {
	digest := fnv.New64a()
	for _, name := range names {
		digest.Write(append([]byte(name), 0xff)) // UTF-8 has no such byte.
	}
	return digest.Sum64()
}
