package bus

import (
	"context"
	"log/slog"
	"time"
)

const (
	idleWait       = 10 * time.Second
	commitInterval = time.Second
	firstRetry     = 50 * time.Millisecond
	slowestRetry   = 2 * time.Second
)

// Follow hands a claim's records to handle, a batch at a time, until ctx ends. A batch is offered
// until handle succeeds. Commits lag a little behind, so handle must put up with repeats.
func Follow(ctx context.Context, from Bus, claim Claim, handle func([]Record) error) {
	next, committed, committedAt := claim.Next, claim.Next, time.Now()
	log := slog.With("topic", claim.Topic, "partition", claim.Number)
	commit := func() {
		// A failure needs no more than the next commit: what is done again comes out the same.
		if next > committed {
			if err := claim.Commit(next); err == nil {
				committed = next
			} else if ctx.Err() == nil {
				log.Warn("not committed", "error", err)
			}
		}
		committedAt = time.Now()
	}
	defer commit()
	for ctx.Err() == nil {
		Retry(ctx, log, func() error {
			wait := idleWait
			if next > committed {
				wait = commitInterval
			}
			records, after, err := from.Fetch(ctx, claim.Partition, next, wait)
			if err == nil && len(records) > 0 {
				err = handle(records)
			}
			if err == nil {
				next = after
			}
			return err
		})
		if time.Since(committedAt) >= commitInterval {
			commit()
		}
	}
}

// Retry calls attempt, ever more slowly, until it succeeds or ctx ends.
func Retry(ctx context.Context, log *slog.Logger, attempt func() error) {
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return
		}
		log.Warn("retrying", "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
