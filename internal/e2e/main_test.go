// Package e2e tests whole installations on real PostgreSQL, Docker and the vendor's CLI.
package e2e

import (
	"flag"
	"testing"

	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var soak = flag.Bool("soak", false, "run the tests named TestSoak at their full length")

// soakLength picks how far a test named TestSoak goes.
func soakLength(short, full int) int {
	if *soak {
		return full
	}
	return short
}
