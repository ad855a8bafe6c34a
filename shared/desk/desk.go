// Package desk is the two ends of the path, for the services that face people: it puts records on
// the first topic, and reads the last stages' states.
package desk

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"google.golang.org/protobuf/proto"

	"keyprint/schemas"
	"keyprint/shared/auth"
	"keyprint/shared/bus"
	"keyprint/shared/httpapi"
	"keyprint/shared/session"
	"keyprint/shared/store"
	"keyprint/shared/telemetry"
)

// How long a request may wait before it is answered with 503.
const (
	publishTimeout = 5 * time.Second
	readTimeout    = 2 * time.Second
)

// Desk is safe for concurrent use.
type Desk struct {
	Topics    bus.Bus
	States    store.Store
	publisher message.Publisher
}

// New makes a desk.
func New(topics bus.Bus, states store.Store) *Desk {
	return &Desk{topics, states, bus.NewPubSub(topics, "")}
}

// Publish stamps a record for each of the users with the time that the stages will take for now.
func (d *Desk) Publish(ctx context.Context, now time.Time, record *schemas.KeystrokesRecord, users ...string) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	messages := make([]*message.Message, len(users))
	for i, user := range users {
		record.Envelope = &schemas.Envelope{Version: schemas.Version, User: user, TimeMs: now.UnixMilli(), TraceId: telemetry.TraceID(ctx)}
		messages[i] = message.NewMessageWithContext(ctx, "", schemas.Encode(record))
		telemetry.Traced{Context: ctx}.Inject(messages[i].Metadata)
		messages[i].Metadata.Set(bus.KeyMetadata, user)
	}
	return d.publisher.Publish(bus.Keystrokes, messages...)
}

// Act sends what a member of staff has decided down the path, and reports whether it has reached the
// last stage within a moment. It is certain by then either way; waiting only lets their next request see it.
func (d *Desk) Act(ctx context.Context, staff *auth.Claims, user string, action *schemas.Action) (applied bool, err error) {
	action.Id, action.Actor, action.UserKey = cmp.Or(action.Id, rand.Text()), staff.Actor(), d.States.Key(user)
	if err := cmp.Or(schemas.CheckName("the user", user), action.Check()); err != nil {
		return false, httpapi.Refuse(http.StatusBadRequest, "%v", err)
	}
	now, record := time.Now(), &schemas.KeystrokesRecord{Event: &schemas.KeystrokesRecord_Action{Action: action}}
	if action.Kind == schemas.Action_ERASE {
		action.Note, record.Event = "", &schemas.KeystrokesRecord_Erasure{Erasure: &schemas.Erasure{Action: action}}
	}
	if err := d.Publish(ctx, now, record, user); err != nil {
		return false, err
	}
	_, late := Await(ctx, d, store.Casebook, user, func(book *schemas.Casebook) bool { return book.LastAction == action.Id })
	return late == nil, nil
}

// Await polls a stage's state of a user, which is empty if there is none, until done accepts it.
func Await[S proto.Message](ctx context.Context, d *Desk, stage, user string, done func(S) bool) (state S, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	shard, err := d.States.Open(ctx, stage, bus.PartitionOf(user, d.Topics.Partitions()))
	for pause := time.Millisecond; err == nil; pause += pause / 4 {
		if state, err = store.Get[S](ctx, shard, d.States.Key(user), false); err != nil || done(state) {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return state, err
}

// User returns the decider's state of a user.
func (d *Desk) User(ctx context.Context, user string) (*schemas.DeciderState, error) {
	return Await(ctx, d, store.Decider, user, func(*schemas.DeciderState) bool { return true })
}

// Owner returns the state of the user who had a session id first, or nil.
func (d *Desk) Owner(ctx context.Context, id string) (owner *schemas.DeciderState, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	candidates, err := d.States.Find(ctx, store.Decider, d.States.Key(session.Alias(id)))
	for _, stored := range candidates {
		state, err := store.Unpack[*schemas.DeciderState](stored)
		if err != nil {
			return nil, err
		}
		if found := session.Find(state, id); found != nil && (owner == nil || found.OpenedAtMs < session.Find(owner, id).OpenedAtMs) {
			owner = state
		}
	}
	return owner, err
}
