// Package distributed is the bus on Kafka, and the store on compacted topics with Redis as its cache.
package distributed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/store"
)

const (
	defaultPartitions = 6
	deploymentTopic   = "keyprint.deployment"
	requestTimeout    = 30 * time.Second
)

// Settings say where Kafka and Redis are.
type Settings struct {
	Brokers  []string
	RedisURL string
	// Partitions is for a new deployment. Zero means as many as its topics have, or six.
	Partitions int
}

// Backend is both the bus and the store.
type Backend struct {
	store.Salt
	brokers    []string
	partitions int
	kafka      *kafka.Client
	transport  *kafka.Transport
	queues     sync.Map // Of *queue, by bus.Partition.

	redis *redis.Client
	// prefix keeps a new deployment from trusting what an old one left in Redis.
	prefix   string
	catchUps singleflight.Group

	open context.Context
	stop context.CancelFunc
}

// refusal is a fault of the set-up, which waiting will not mend.
type refusal struct{ error }

// Open creates the topics that are missing. It waits for Kafka for as long as ctx allows.
func Open(ctx context.Context, settings Settings) (*Backend, error) {
	options, err := redis.ParseURL(settings.RedisURL)
	if unparsed := (*url.Error)(nil); errors.As(err, &unparsed) {
		err = unparsed.Err // Without the URL, which may hold a password.
	}
	if err != nil {
		return nil, fmt.Errorf("--redis must be a URL such as redis://localhost:6379: %w", err)
	}
	options.ContextTimeoutEnabled = true
	b := &Backend{brokers: settings.Brokers, transport: &kafka.Transport{ClientID: "keyprint"}, redis: redis.NewClient(options)}
	b.kafka = &kafka.Client{Addr: kafka.TCP(settings.Brokers...), Transport: b.transport, Timeout: requestTimeout}
	b.open, b.stop = context.WithCancel(context.Background())

	bus.Retry(ctx, slog.With("kafka", settings.Brokers), func() error {
		if err = b.setUp(ctx, settings.Partitions); errors.As(err, &refusal{}) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("kafka at %s: %w", b.kafka.Addr, err), b.Close())
	}
	return b, nil
}

func (b *Backend) setUp(ctx context.Context, wanted int) error {
	deployment, err := b.pin(ctx, wanted)
	if err != nil {
		return err
	}
	if err := store.CheckDeployment(deployment, wanted); err != nil {
		return refusal{err}
	}
	b.Salt, b.partitions = deployment.Salt, int(deployment.Partitions)
	b.prefix = "keyprint:" + b.Key(deploymentTopic)[:8]
	topics := slices.Clone(bus.Path)
	for _, stage := range []string{store.Windower, store.Scorer, store.Decider} {
		topics = append(topics, bus.Topic{Name: stateTopic(stage), Compacted: true})
	}
	return b.Create(ctx, topics...)
}

// pin returns the deployment's first record, so replicas that start together agree.
func (b *Backend) pin(ctx context.Context, wanted int) (*schemas.Deployment, error) {
	if err := b.create(ctx, 1, bus.Topic{Name: deploymentTopic, Compacted: true}); err != nil {
		return nil, err
	}
	only := bus.Partition{Topic: deploymentTopic}
	end, err := b.End(ctx, only)
	if err != nil {
		return nil, err
	}
	if end == 0 {
		counts, err := b.partitionCounts(ctx)
		if err != nil {
			return nil, err
		}
		existing := counts[bus.Keystrokes]
		if existing > bus.MaxPartitions || existing > 0 && wanted > 0 && existing != wanted {
			return nil, refusal{fmt.Errorf("%s has %d partitions, which --partitions does not allow", bus.Keystrokes, existing)}
		}
		proposal := schemas.Encode(store.NewDeployment(max(wanted, existing), defaultPartitions))
		// A key of its own, or compaction would keep the last proposal and not the first.
		if _, err := b.Publish(ctx, only, []bus.Record{{Key: []byte(rand.Text()), Value: proposal}}); err != nil {
			return nil, err
		}
	}
	records, _, err := b.Fetch(ctx, only, 0, time.Second)
	if err != nil {
		return nil, err
	}
	deployment := &schemas.Deployment{}
	if len(records) == 0 || proto.Unmarshal(records[0].Value, deployment) != nil {
		return nil, fmt.Errorf("%s has lost its first record", deploymentTopic)
	}
	return deployment, nil
}

// Close ends the connections.
func (b *Backend) Close() error {
	b.stop()
	b.transport.CloseIdleConnections()
	return b.redis.Close()
}
