package store_test

import (
	"net"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
)

// shareOneSession plays a pooler in transaction mode: every client's query is answered by the same server process.
func shareOneSession(conn net.Conn) {
	defer conn.Close()
	client, ready := pgproto3.NewBackend(conn, conn), &pgproto3.ReadyForQuery{TxStatus: 'I'}
	if _, err := client.ReceiveStartupMessage(); err != nil {
		return
	}
	answer := []pgproto3.BackendMessage{
		&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{ProcessID: 1, SecretKey: make([]byte, 4)},
		&pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"}, &pgproto3.ParameterStatus{Name: "client_encoding", Value: "UTF8"}, ready,
	}
	for {
		for _, message := range answer {
			client.Send(message)
		}
		_ = client.Flush() // Receive fails too.
		asked, _ := client.Receive()
		if _, isQuery := asked.(*pgproto3.Query); !isQuery {
			return
		}
		answer = []pgproto3.BackendMessage{
			&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{DataTypeOID: pgtype.Int4OID}}},
			&pgproto3.DataRow{Values: [][]byte{[]byte("4711")}}, &pgproto3.CommandComplete{}, ready,
		}
	}
}

func TestAPoolerThatSharesSessionsIsRefused(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted := conn
			serving.Go(func() { shareOneSession(accepted) })
		}
	})
	url := "postgres://hub@" + listener.Addr().String() + "/hub?sslmode=disable"
	_, err = store.Open(t.Context(), url, zerolog.Nop())
	require.ErrorIs(t, err, store.ErrSharedSessions)
	_, err = store.Inspect(t.Context(), url)
	require.ErrorIs(t, err, store.ErrSharedSessions)
}
