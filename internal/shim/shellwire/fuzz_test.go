package shellwire

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"start":{"argv":["sh"],"size":{"rows":24,"columns":80}}}` + "\n" + `{"stdin":"aGk="}` + "\r\n" + `{"exit":{"code":-1}}`))
	f.Add([]byte("null\n{\"resize\":{\"rows\":65536}}\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for in := New(bytes.NewReader(stream), io.Discard); ; {
			frame, err := in.Receive()
			if err != nil {
				return
			}
			var sent, again bytes.Buffer
			require.NoError(t, New(nil, &sent).Send(frame))
			back, err := New(bytes.NewReader(sent.Bytes()), nil).Receive()
			require.NoError(t, err)
			require.NoError(t, New(nil, &again).Send(back))
			require.Equal(t, sent.String(), again.String())
		}
	})
}
