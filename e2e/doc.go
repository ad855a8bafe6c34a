// Package e2e tests the built program from outside. Tests with the build tag e2e also need Apache
// Kafka and Redis, which scripts/services starts.
package e2e
