// Package store is what the stages and the API need of stored state, whether Kafka and Redis or
// the embedded file provide it.
package store

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"keyprint/schemas"
)

// The stages that keep state.
const (
	Windower = "windower"
	Scorer   = "scorer"
	Decider  = "decider"
)

// Store holds each stage's state of each user. Its answers reflect every Save that has returned;
// where it cannot know that they do, it returns an error.
type Store interface {
	// Key is the keyed hash that stands for a user or an alias.
	Key(name string) string
	// Open gives access to the users of one partition of a stage.
	Open(ctx context.Context, stage string, partition int) (Shard, error)
	// Find returns the states that were saved with an alias, at most one a partition.
	Find(ctx context.Context, stage, alias string) ([]*schemas.StoredState, error)
	// Check reports whether the store can be reached.
	Check(ctx context.Context) error
}

// Shard is one partition of a stage's state. It is not safe for concurrent use.
type Shard interface {
	// Load returns a state for each key, or nil if there is none. Archives come only on request.
	Load(ctx context.Context, keys []string, withArchives bool) ([]*schemas.StoredState, error)
	// Save ignores any state whose position is behind the stored one.
	Save(ctx context.Context, states map[string]*schemas.StoredState) error
}

// Salt is a deployment's secret for hashing names.
type Salt []byte

// Key hashes a name.
func (s Salt) Key(name string) string {
	const keptBytes = 18
	hash := hmac.New(sha256.New, s)
	hash.Write([]byte(name))
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:keptBytes])
}

// Decode reads a stored state; nil is none.
func Decode(value []byte) (*schemas.StoredState, error) {
	if value == nil {
		return nil, nil
	}
	state := &schemas.StoredState{}
	if err := proto.Unmarshal(value, state); err != nil {
		return nil, fmt.Errorf("a stored state is damaged: %w", err)
	}
	if state.Version != schemas.Version {
		return nil, fmt.Errorf("a stored state has version %d; this program reads %d", state.Version, schemas.Version)
	}
	return state, nil
}

// DecodeAll is Decode for each value.
func DecodeAll(values [][]byte) (states []*schemas.StoredState, err error) {
	states = make([]*schemas.StoredState, len(values))
	for i, value := range values {
		if states[i], err = Decode(value); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Fields are changes to a table of states by key and of keys by alias. A nil value deletes.
type Fields map[string][]byte

// AliasField is where such a table keeps an alias's key.
func AliasField(alias string) string { return "@" + alias }

// Replace adds the changes that put next, without its archive, in the place of old.
func (f Fields) Replace(key string, old, next *schemas.StoredState) {
	f[key] = schemas.Encode(&schemas.StoredState{
		Version: next.Version, Position: next.Position, State: next.State, Aliases: next.Aliases, Offset: next.Offset,
	})
	for _, alias := range old.GetAliases() {
		if !slices.Contains(next.Aliases, alias) {
			f[AliasField(alias)] = nil
		}
	}
	// The last alias is the one in use, and is claimed back if another user has taken it.
	for i, alias := range next.Aliases {
		if i == len(next.Aliases)-1 || !slices.Contains(old.GetAliases(), alias) {
			f[AliasField(alias)] = []byte(key)
		}
	}
}
