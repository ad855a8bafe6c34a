package distributed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/segmentio/kafka-go"

	"keyprint/shared/bus"
)

// Partitions implements bus.Bus.
func (b *Backend) Partitions() int { return b.partitions }

// Create implements bus.Bus. It refuses a topic that has another number of partitions, or that
// would let state expire.
func (b *Backend) Create(ctx context.Context, topics ...bus.Topic) error {
	return b.create(ctx, b.partitions, topics...)
}

func (b *Backend) create(ctx context.Context, partitions int, topics ...bus.Topic) error {
	counts, err := b.partitionCounts(ctx)
	if err != nil {
		return err
	}
	var missing []kafka.TopicConfig
	for _, topic := range topics {
		switch count := counts[topic.Name]; {
		case count == 0:
			const brokersDefault = -1
			missing = append(missing, kafka.TopicConfig{
				Topic: topic.Name, NumPartitions: partitions, ReplicationFactor: brokersDefault, ConfigEntries: configuration(topic),
			})
		case count != partitions:
			return refusal{fmt.Errorf("%s has %d partitions, but the deployment is pinned to %d", topic.Name, count, partitions)}
		case topic.Compacted:
			if err := b.checkCompacted(ctx, topic.Name); err != nil {
				return err
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	created, err := b.kafka.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: missing})
	if err != nil {
		return err
	}
	for name, err := range created.Errors {
		if err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
			return fmt.Errorf("creating %s: %w", name, err)
		}
	}
	return b.awaitLeaders(ctx, partitions, missing)
}

// awaitLeaders waits for new topics, which exist a moment before their partitions answer.
func (b *Backend) awaitLeaders(ctx context.Context, partitions int, topics []kafka.TopicConfig) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, topic := range topics {
		for number := 0; number < partitions; {
			switch _, err := b.End(ctx, bus.Partition{Topic: topic.Topic, Number: number}); {
			case err == nil:
				number++
			case ctx.Err() != nil:
				return err
			default:
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
	return nil
}

func configuration(topic bus.Topic) []kafka.ConfigEntry {
	const day = 24 * time.Hour
	entry := func(name, value string) kafka.ConfigEntry {
		return kafka.ConfigEntry{ConfigName: name, ConfigValue: value}
	}
	duration := func(name string, d time.Duration) kafka.ConfigEntry {
		return entry(name, strconv.FormatInt(d.Milliseconds(), 10))
	}
	// Kafka removes bytes only from closed segments, so erasure depends on their closing.
	common := []kafka.ConfigEntry{duration("segment.ms", day), entry("max.message.bytes", strconv.Itoa(4<<20))}
	if !topic.Compacted {
		return append(common, duration("retention.ms", bus.Retention))
	}
	return append(common, entry("cleanup.policy", "compact"), entry("segment.bytes", strconv.Itoa(64<<20)),
		duration("min.compaction.lag.ms", 10*time.Minute), duration("max.compaction.lag.ms", day))
}

func (b *Backend) partitionCounts(ctx context.Context) (map[string]int, error) {
	metadata, err := b.kafka.Metadata(ctx, &kafka.MetadataRequest{})
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, topic := range metadata.Topics {
		counts[topic.Name] = len(topic.Partitions)
	}
	return counts, nil
}

func (b *Backend) checkCompacted(ctx context.Context, topic string) error {
	const policy = "cleanup.policy"
	described, err := b.kafka.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{policy}},
	}})
	if err != nil {
		return err
	}
	// An account that may not read configurations gets no entries, and is not held up.
	for _, resource := range described.Resources {
		if slices.ContainsFunc(resource.ConfigEntries, func(entry kafka.DescribeConfigResponseConfigEntry) bool {
			return entry.ConfigName == policy && entry.ConfigValue != "compact"
		}) {
			return refusal{fmt.Errorf("%s would lose profiles or state: set its %s to compact", topic, policy)}
		}
	}
	return nil
}
