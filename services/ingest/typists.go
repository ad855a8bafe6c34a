package ingest

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/time/rate"

	"keyprint/schemas"
	"keyprint/shared/bus"
)

const (
	burstKeys     = 10_000
	keysPerSecond = 100
)

// typists holds the users who have sent something to this replica lately.
type typists struct {
	mutex  sync.Mutex
	byUser map[string]*typist
}

type typist struct {
	allowance *rate.Limiter
	// tickAt is zero if no tick is due.
	tickAt time.Time
}

// admit returns zero, or else how long the user must wait before sending so many keys.
func (t *typists) admit(user string, keys int, now time.Time) time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	sender := t.byUser[user]
	if sender == nil {
		sender = &typist{allowance: rate.NewLimiter(keysPerSecond, burstKeys)}
		t.byUser[user] = sender
	}
	if keys = max(keys, 1); !sender.allowance.AllowN(now, keys) {
		return max(time.Duration(keys)*time.Second/keysPerSecond, time.Second)
	}
	sender.tickAt = now.Add(schemas.Patience)
	return 0
}

// forget makes sure that no tick names an erased user.
func (t *typists) forget(user string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.byUser, user)
}

// sweep returns the users who have just fallen silent, and forgets those with nothing left to remember.
func (t *typists) sweep(now time.Time) (silent []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for user, sender := range t.byUser {
		if sender.tickAt.IsZero() {
			if sender.allowance.TokensAt(now) >= burstKeys {
				delete(t.byUser, user)
			}
		} else if now.After(sender.tickAt) {
			silent, sender.tickAt = append(silent, user), time.Time{}
		}
	}
	return silent
}

// Tick tells the windower, which has no clock, when a user has stopped typing, so that their last
// batches do not wait for a lost one for ever. It runs until ctx ends.
func (s *Server) Tick(ctx context.Context) {
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-seconds.C:
			var ticks []*message.Message
			for _, user := range s.typists.sweep(now) {
				ticks = append(ticks, newMessage(ctx, user, now, &schemas.KeystrokesRecord{Event: &schemas.KeystrokesRecord_Tick{Tick: &schemas.Tick{}}}))
			}
			if err := s.publisher.Publish(bus.Keystrokes, ticks...); err != nil && ctx.Err() == nil {
				slog.Warn("ticks were not sent; each user's next batch will do instead", "error", err)
			}
		}
	}
}
