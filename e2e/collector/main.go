// Collector runs the OpenTelemetry Collector's own OTLP receiver for the tests, and prints each span
// and metric as a JSON line. It is a module of its own, to keep the Collector out of Keyprint's dependencies.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/signal"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Args[1], os.Args[2]); err != nil {
		log.Panic(err)
	}
}

func run(ctx context.Context, httpAddress, grpcAddress string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	err := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": httpAddress, "protocols::grpc::endpoint": grpcAddress}).Unmarshal(config)
	printer, printerErr := consumer.NewTraces(printSpans)
	namer, namerErr := consumer.NewMetrics(nameMetrics)
	settings := receivertest.NewNopSettings(factory.Type())
	// With one configuration, both signals share one receiver.
	_, metricsErr := factory.CreateMetrics(ctx, settings, config, namer)
	if err = errors.Join(err, printerErr, namerErr, metricsErr); err != nil {
		return err
	}
	receiver, err := factory.CreateTraces(ctx, settings, config, printer)
	if err == nil {
		err = receiver.Start(ctx, componenttest.NewNopHost())
	}
	if err == nil {
		<-ctx.Done()
	}
	return err
}

func printSpans(_ context.Context, traces ptrace.Traces) (err error) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(map[string]any{
					"trace": span.TraceID().String(), "id": span.SpanID().String(), "parent": span.ParentSpanID().String(), "name": span.Name(),
					"attributes": span.Attributes().AsRaw(), "resource": resource.Resource().Attributes().AsRaw(),
				}))
			}
		}
	}
	return err
}

func nameMetrics(_ context.Context, metrics pmetric.Metrics) (err error) {
	for _, resource := range metrics.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(map[string]string{"metric": metric.Name()}))
			}
		}
	}
	return err
}
