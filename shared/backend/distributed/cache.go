package distributed

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/store"
)

// markField holds the offset up to which a hash reflects its partition. It lies in the same hash as
// the states, so whatever empties, evicts or rolls back the one does the same to the other.
const markField = "#"

// advanceScript applies changes only at the mark that they were worked out from. That also makes it
// safe for go-redis to send twice.
var advanceScript = redis.NewScript(`
if (redis.call('HGET', KEYS[1], '#') or '0') ~= ARGV[1] then return 0 end
for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', KEYS[1], ARGV[i])
  else
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
return 1`)

// advance does nothing if the mark has moved; readers check where it stands.
func (s *shard) advance(ctx context.Context, from, to int64, fields store.Fields) error {
	arguments := append(make([]any, 0, 3+2*len(fields)), from)
	for field, value := range fields {
		arguments = append(arguments, field, value)
	}
	return advanceScript.Run(ctx, s.redis, []string{s.hash}, append(arguments, markField, to)...).Err()
}

func (s *shard) read(ctx context.Context, fields []string) (mark int64, values [][]byte, err error) {
	replies, err := s.redis.HMGet(ctx, s.hash, append(slices.Clip(fields), markField)...).Result()
	if err != nil {
		return 0, nil, fmt.Errorf("reading Redis: %w", err)
	}
	values = make([][]byte, len(replies))
	for i, reply := range replies {
		if text, found := reply.(string); found {
			values[i] = []byte(text)
		}
	}
	mark, _ = strconv.ParseInt(string(values[len(fields)]), 10, 64) // No mark is zero.
	return mark, values[:len(fields)], nil
}

// readCurrent is read from a cache that is not behind. If ctx ends first, the catching up goes on.
func (s *shard) readCurrent(ctx context.Context, fields []string) (int64, [][]byte, error) {
	for {
		mark, values, err := s.read(ctx, fields)
		if err != nil || mark >= s.known {
			return mark, values, err
		}
		own := *s
		select {
		case result := <-s.catchUps.DoChan(s.hash, func() (any, error) { return nil, own.catchUp(s.open) }):
			if result.Err != nil {
				return 0, nil, result.Err
			}
		case <-ctx.Done():
			return 0, nil, fmt.Errorf("the cache is being rebuilt: %w", ctx.Err())
		}
	}
}

// catchUp applies the partition's records from the mark on. Several replicas may do so at once.
func (s *shard) catchUp(ctx context.Context) error {
	superseded := map[string]bool{}
	for {
		mark, _, err := s.read(ctx, nil)
		if err != nil {
			return err
		}
		if mark >= s.known {
			break
		}
		records, next, err := s.Fetch(ctx, s.log, mark, 0)
		if err != nil {
			return err
		}
		if next == mark {
			return fmt.Errorf("%s gave no record at offset %d", s.log.Topic, mark)
		}
		if err := s.apply(ctx, records, mark, next, superseded); err != nil {
			return err
		}
	}
	// Nobody else will remove a stale owner's writes, and they may hold what has been erased.
	var tombstones []bus.Record
	for key := range superseded {
		tombstones = append(tombstones, bus.Record{Key: []byte(key)})
	}
	_, err := s.Publish(ctx, s.log, tombstones)
	return err
}

// apply keeps in superseded the record keys that have lost to a higher position and have no tombstone.
func (s *shard) apply(ctx context.Context, records []bus.Record, from, to int64, superseded map[string]bool) error {
	keys := make([]string, len(records))
	for i, record := range records {
		key, _, _ := bytes.Cut(record.Key, []byte("@"))
		keys[i] = string(key)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(keys)))
	mark, values, err := s.read(ctx, distinct)
	if err != nil || mark != from {
		return err
	}
	current := map[string]*schemas.StoredState{}
	for i, key := range distinct {
		if current[key], err = store.Decode(values[i]); err != nil {
			return err
		}
	}
	fields := store.Fields{}
	for i, record := range records {
		next, err := store.Decode(record.Value)
		switch old := current[keys[i]]; {
		case err != nil:
			return fmt.Errorf("%s, partition %d, offset %d: %w", s.log.Topic, s.log.Number, record.Offset, err)
		case next == nil:
			delete(superseded, string(record.Key))
		case old != nil && next.Position < old.Position:
			superseded[string(record.Key)] = true
		default:
			if old != nil && old.Position < next.Position {
				superseded[string(recordKey(keys[i], old.Position))] = true
			}
			next.Offset, current[keys[i]] = record.Offset, next
			fields.Replace(keys[i], old, next)
		}
	}
	return s.advance(ctx, from, to, fields)
}
