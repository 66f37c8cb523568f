package link

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func FuzzInvitation(f *testing.F) {
	f.Add("192.0.2.1:8421,[2001:db8::1%eth0]:8422,00ff,TICKET")
	f.Add(",,,")
	f.Fuzz(func(t *testing.T, text string) {
		if invitation, err := ParseInvitation(text); err == nil {
			again, err := ParseInvitation(invitation.String())
			require.NoError(t, err)
			require.Equal(t, invitation, again)
		}
	})
}

func receiveAll[Frame any](stream io.Reader) (all []Frame) {
	for in := (&frames{incoming: jsontext.NewDecoder(stream)}); ; {
		var frame Frame
		if in.receive(&frame) != nil {
			return all
		}
		all = append(all, frame)
	}
}

func requireSameInPieces[Frame any](t *testing.T, stream []byte) {
	t.Helper()
	require.Equal(t, receiveAll[Frame](bytes.NewReader(stream)), receiveAll[Frame](iotest.OneByteReader(bytes.NewReader(stream))))
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{}{"stderr":"aGk="}{"farewell":{"code":137,"unbidden":true}}`))
	f.Add([]byte(`{"command":{"argv":["sh"],"env":["A=\u00e9"]},"key":"K","pulse_ms":500}{"signal":15}{"shell":true}{"sig`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		requireSameInPieces[report](t, stream)
		requireSameInPieces[welcome](t, stream)
		requireSameInPieces[Order](t, stream)
	})
}
