// Package backend chooses between the embedded file, and Kafka with Redis.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"keyprint/shared/backend/distributed"
	"keyprint/shared/backend/embedded"
	"keyprint/shared/bus"
	"keyprint/shared/store"
)

// startTimeout is how long Kafka may take to come up beside us.
const startTimeout = time.Minute

// Backend is a bus and the store that goes with it.
type Backend interface {
	bus.Bus
	store.Store
	io.Closer
}

// Open uses the file in folder unless the settings name Kafka and Redis.
func Open(ctx context.Context, folder string, settings distributed.Settings) (Backend, error) {
	switch {
	case (len(settings.Brokers) == 0) != (settings.RedisURL == ""):
		return nil, errors.New("the flags for Kafka and Redis go together")
	case settings.Partitions < 0 || settings.Partitions > bus.MaxPartitions:
		return nil, fmt.Errorf("--partitions must be from 1 to %d", bus.MaxPartitions)
	case settings.RedisURL == "":
		return embedded.Open(folder, settings.Partitions)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return distributed.Open(ctx, settings)
}
