// Package telemetry is Keyprint's traces and metrics, on OpenTelemetry. No user, session or key is
// ever an attribute.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// sampledShare of requests are traced, unless OTEL_TRACES_SAMPLER says otherwise.
const sampledShare = 0.01

var measuring atomic.Bool

// Measuring reports whether metrics go anywhere, so that work for them can be spared.
func Measuring() bool { return measuring.Load() }

// Start sets up, once in a process, what the OTEL_* variables ask for, and with scraped the metrics
// that Handler serves. Unlike OpenTelemetry's default, nothing is sent unless a variable asks for it.
func Start(ctx context.Context, service, version string, scraped bool) (stop func(context.Context) error, err error) {
	wanted := func(signal string) bool {
		return os.Getenv("OTEL_SDK_DISABLED") != "true" && cmp.Or(
			os.Getenv("OTEL_"+signal+"_EXPORTER"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT")) != ""
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("telemetry was not sent", "error", err) }))
	identity, err := resource.New(ctx, resource.WithHost(), resource.WithAttributes(
		attribute.String("service.name", service), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	tracing := []trace.TracerProviderOption{trace.WithResource(identity)}
	switch {
	case !wanted("TRACES"):
		tracing = append(tracing, trace.WithSampler(trace.NeverSample())) // Alerts still get their trace ids.
	case os.Getenv("OTEL_TRACES_SAMPLER") == "":
		tracing = append(tracing, trace.WithSampler(trace.ParentBased(trace.TraceIDRatioBased(sampledShare))))
		fallthrough
	default:
		exporter, err := autoexport.NewSpanExporter(ctx)
		if err != nil {
			return nil, err
		}
		tracing = append(tracing, trace.WithBatcher(exporter))
	}
	metering := []metric.Option{metric.WithResource(identity)}
	if wanted("METRICS") {
		reader, err := autoexport.NewMetricReader(ctx)
		if err != nil {
			return nil, err
		}
		metering = append(metering, metric.WithReader(reader))
	}
	if scraped {
		reader, err := prometheus.New(prometheus.WithoutScopeInfo())
		if err != nil {
			return nil, err
		}
		metering = append(metering, metric.WithReader(reader))
	}
	traces, metrics := trace.NewTracerProvider(tracing...), metric.NewMeterProvider(metering...)
	otel.SetTracerProvider(traces)
	otel.SetMeterProvider(metrics)
	measuring.Store(scraped || wanted("METRICS"))
	zeroCounters(ctx)
	return func(ctx context.Context) error { return errors.Join(traces.Shutdown(ctx), metrics.Shutdown(ctx)) }, nil
}

// Handler serves the metrics to Prometheus.
func Handler() http.Handler { return promhttp.Handler() }
