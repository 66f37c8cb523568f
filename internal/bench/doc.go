// Package bench holds the benchmarks that `make bench` runs. docs/performance.md gives their method and results.
package bench
