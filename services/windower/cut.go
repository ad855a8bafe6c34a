package windower

import (
	"keyprint/schemas"
	"keyprint/shared/forgery"
	"keyprint/shared/keystroke"
	"keyprint/shared/stage"
)

// liveDrafts of a user keep their last window.
const liveDrafts = 4

func (s step) draft(source *schemas.Source) *schemas.Draft {
	draft := stage.Touch(&s.State.Drafts,
		func(d *schemas.Draft) bool {
			return d.Source.Session == source.Session && d.Source.Device == source.Device
		},
		func() *schemas.Draft {
			return &schemas.Draft{Source: &schemas.Source{Session: source.Session, Device: source.Device}, AnnouncedMs: -1}
		})
	if draft.UsedAtMs = s.nowMS; len(s.State.Drafts) > liveDrafts {
		s.State.Drafts[len(s.State.Drafts)-1-liveDrafts].Last = nil
	}
	return draft
}

// cut adds a batch to its session's draft. Timeline is zero for keys that do not follow on from the
// stream's last ones.
func (s step) cut(record *schemas.KeystrokesRecord, timeline uint64) {
	batch, draft := record.GetBatch(), s.draft(record.Source)
	if batch.Untyped != nil {
		s.announce(record.Source, batch.Untyped)
	}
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
			s.finish(draft)
		}
	}
	if poolable(draft) {
		s.pool(draft.Source)
	}
}

func (s step) finish(draft *schemas.Draft) {
	window := &schemas.WindowRecord{Source: draft.Source, Event: &schemas.WindowRecord_Window{Window: draft.Strokes}}
	window.Replayed, s.State.Excerpts = forgery.Replayed(s.State.Excerpts, draft.Last, draft.Strokes)
	s.emit(window)
	draft.Source = &schemas.Source{Session: draft.Source.Session, Device: draft.Source.Device}
	draft.Last, draft.Strokes, draft.Filled = draft.Strokes, nil, true
}

func poolable(draft *schemas.Draft) bool {
	return !draft.Filled && !draft.Source.Vouched() && int(draft.Pooled) < len(draft.Strokes.GetClasses())
}

// pool makes a window of the keys of sessions that have had none, so that staying under a window
// in each hides nothing. The drafts keep their keys, since any of the sessions may yet go on.
func (s step) pool(latest *schemas.Source) {
	pooled, taken := &schemas.Strokes{}, map[*schemas.Draft]int{}
	for _, draft := range s.State.Drafts {
		if !poolable(draft) || draft.Source.Device != latest.Device {
			continue
		}
		from := int(draft.Pooled)
		taken[draft] = min(len(draft.Strokes.Classes), from+keystroke.WindowKeys-len(pooled.Classes))
		keystroke.Extend(pooled, draft.Strokes, from, taken[draft])
	}
	if len(pooled.Classes) < keystroke.WindowKeys {
		return
	}
	for draft, to := range taken {
		draft.Pooled = uint32(to)
	}
	source := &schemas.Source{Session: latest.Session, Device: latest.Device}
	s.emit(&schemas.WindowRecord{Source: source, Pooled: true, Event: &schemas.WindowRecord_Window{Window: pooled}})
}
