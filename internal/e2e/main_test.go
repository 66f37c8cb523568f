// Package e2e tests whole installations on real PostgreSQL, Docker and the vendor's CLI.
package e2e

import (
	"testing"

	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }
