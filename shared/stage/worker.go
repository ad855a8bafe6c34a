package stage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/protobuf/proto"

	"keyprint/schemas"
	"keyprint/shared/bus"
)

const (
	deadLetterBytes = 256 << 10
	maxUnsavedUsers = 1000
)

// worker processes one partition.
type worker[S proto.Message, I Input, O any] struct {
	Stage[S, I, O]
	topics    bus.Bus
	partition int
	users     *users[S]
	unsaved   map[string]bool
	// unpublished says that the states are ahead of the outputs, and so must not be saved.
	unpublished bool
	log         *slog.Logger
}

type delivery[I Input] struct {
	input  I
	user   string
	offset int64
}

// process publishes before it saves: a crash in between repeats outputs, and never loses them. It
// fails only before the step has changed anything, or because ctx has ended.
func (w *worker[S, I, O]) process(ctx context.Context, records []bus.Record) error {
	deliveries, deadLetters := w.decodeAll(records)
	if err := w.publish(ctx, bus.DeadLetters, deadLetters); err != nil {
		return err
	}
	if err := w.load(ctx, deliveries); err != nil {
		return err
	}
	turns, taken := make([]Turn[S, I, O], 0, len(deliveries)), deliveries[:0]
	for _, each := range deliveries {
		if user := w.users.get(each.user); each.offset > user.position {
			turns, taken = append(turns, Turn[S, I, O]{State: user.state, Input: each.input}), append(taken, each)
		}
	}
	w.Step(turns)

	outputs := make([]bus.Record, 0, len(turns))
	for i, turn := range turns {
		for _, output := range turn.Outputs {
			outputs = append(outputs, w.Encode(output))
		}
		if turn.Changed {
			w.users.get(taken[i].user).position, w.unsaved[taken[i].user] = taken[i].offset, true
		}
	}
	bus.Retry(ctx, w.log, func() error {
		err := w.publish(ctx, w.To, outputs)
		w.unpublished = err != nil
		return err
	})
	if w.unpublished {
		return ctx.Err()
	}
	if w.Prompt || len(w.unsaved) > maxUnsavedUsers || w.users.overBudget() {
		bus.Retry(ctx, w.log, func() error { return w.save(ctx) })
	}
	return nil
}

func (w *worker[S, I, O]) save(ctx context.Context) error {
	if w.unpublished {
		return errors.New("the last batch's outputs were not published")
	}
	changed := make(map[string]*schemas.StoredState, len(w.unsaved))
	for name := range w.unsaved {
		changed[name] = w.encode(w.users.get(name))
	}
	err := w.users.save(ctx, changed)
	if err == nil {
		clear(w.unsaved)
	}
	return err
}

func (w *worker[S, I, O]) decodeAll(records []bus.Record) (deliveries []delivery[I], deadLetters []bus.Record) {
	for _, record := range records {
		input, err := w.decode(record)
		if err == nil {
			deliveries = append(deliveries, delivery[I]{input, input.GetEnvelope().User, record.Offset})
			continue
		}
		w.log.Warn("dead letter", "offset", record.Offset, "cause", err)
		key, value := record.Key[:min(len(record.Key), deadLetterBytes)], record.Value[:min(len(record.Value), deadLetterBytes)]
		deadLetters = append(deadLetters, bus.Record{
			Key: key, Headers: map[string]string{"cause": err.Error()},
			Value: schemas.Encode(&schemas.DeadLetter{
				Version: schemas.Version, Topic: w.From, Partition: int32(w.partition), Offset: record.Offset,
				Cause: err.Error(), Key: key, Value: value,
			}),
		})
	}
	return deliveries, deadLetters
}

func (w *worker[S, I, O]) decode(record bus.Record) (I, error) {
	input := empty[I]()
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(record.Value, input); err != nil {
		return input, fmt.Errorf("the value is not a %s", proto.MessageName(input))
	}
	if err := input.GetEnvelope().Check(); err != nil {
		return input, err
	}
	user := input.GetEnvelope().User
	if string(record.Key) != user {
		return input, errors.New("the record's key is not its user")
	}
	if home := bus.PartitionOf(user, w.topics.Partitions()); home != w.partition {
		return input, fmt.Errorf("the user belongs in partition %d; produce with the murmur2 partitioner", home)
	}
	return input, w.Check(input)
}

func (w *worker[S, I, O]) load(ctx context.Context, deliveries []delivery[I]) error {
	missing := map[string]bool{}
	for _, each := range deliveries {
		if w.users.get(each.user) == nil {
			missing[each.user] = true
		}
	}
	if err := w.users.load(ctx, missing, false); err != nil || w.Split == nil {
		return err
	}
	clear(missing)
	for _, each := range deliveries {
		if user := w.users.get(each.user); !user.whole && w.NeedsArchive(user.state, each.input) {
			missing[each.user] = true
		}
	}
	return w.users.load(ctx, missing, true)
}

func (w *worker[S, I, O]) encode(user *user[S]) *schemas.StoredState {
	stored, cached := &schemas.StoredState{Version: schemas.Version, Position: user.position}, user.state
	if w.Split != nil {
		var archive S
		cached, archive = w.Split(user.state)
		stored.Archive = schemas.Encode(archive)
	}
	stored.State = schemas.Encode(cached)
	if w.Aliases != nil {
		for _, alias := range w.Aliases(user.state) {
			stored.Aliases = append(stored.Aliases, w.users.states.Key(alias))
		}
	}
	return stored
}

func (w *worker[S, I, O]) publish(ctx context.Context, topic string, records []bus.Record) error {
	if len(records) == 0 {
		return nil
	}
	_, err := w.topics.Publish(ctx, bus.Partition{Topic: topic, Number: w.partition}, records)
	return err
}
