package gateway

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestClassify(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("93.184.216.34"), netip.MustParseAddr("2a01:4f8::1")}
	for kind, addresses := range map[string]string{
		"":                                     "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::1",
		"a loopback address":                   "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
		"the unspecified address":              "0.0.0.0 :: ::ffff:0.0.0.0",
		"a private address":                    "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fd00:ec2::254 64:ff9b::a00:1 2002:c0a8:101::1",
		"a link-local address":                 "169.254.169.254 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254",
		"a multicast address":                  "224.0.0.1 239.255.255.250 ff02::1",
		"a shared (carrier-grade NAT) address": "100.64.0.0 100.127.255.255",
		"this host's own address":              "93.184.216.34 ::ffff:93.184.216.34 2a01:4f8::1 2a01:4f8::1%eth0 64:ff9b::5db8:d822",
		"a cloud metadata address":             "168.63.129.16",
		"a reserved address":                   "0.1.2.3 192.0.0.192 198.18.0.1 255.255.255.255 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b:1::1 fec0::1 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, kind, classify(netip.MustParseAddr(address), own), address)
		}
	}
}

func TestEmbeddedAddressIsJudgedAsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v4 := [4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address"))
		for _, embedded := range [][16]byte{
			{10: 0xff, 0xff, v4[0], v4[1], v4[2], v4[3]},
			{0, 0x64, 0xff, 0x9b, 12: v4[0], v4[1], v4[2], v4[3]},
			{0x20, 0x02, v4[0], v4[1], v4[2], v4[3]},
		} {
			assert.Equal(t, classify(netip.AddrFrom4(v4), nil), classify(netip.AddrFrom16(embedded), nil))
		}
	})
}

func TestHostAddressesAreInTheFormThatIsCompared(t *testing.T) {
	own, err := hostAddresses()
	require.NoError(t, err)
	assert.Contains(t, own, netip.MustParseAddr("127.0.0.1"))
}
