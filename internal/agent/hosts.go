package agent

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"hubkeeper/internal/lazy"
)

// HostPattern is a host name, an address or *.domain, with an optional port. ParseHostPattern makes one.
type HostPattern string

const (
	wildcard = "*."
	// maxHostLength is the longest name that DNS allows.
	maxHostLength = 253
)

// hostName ends in a label that starts with a letter, since some resolvers read 127.1 or 0x7f000001 as an address.
var hostName = lazy.Regexp(`^([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}$`)

// CanonicalHost gives each name and address one spelling. It reports false for text that is neither.
func CanonicalHost(host string) (string, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	return name, len(name) <= maxHostLength && hostName().MatchString(name)
}

// ParsePort reads a TCP port.
func ParsePort(text string) (uint16, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return uint16(port), err == nil && port != 0
}

// ParseHostPattern checks text, and returns its canonical form.
func ParseHostPattern(text string) (HostPattern, error) {
	if strings.ContainsAny(text, "/@") {
		return "", fmt.Errorf("%q is not a host: leave out the scheme, user and path, as in git.example.com or git.example.com:8443", text)
	}
	host, portText, hasPort := splitPort(strings.TrimSpace(text))
	domain, wild := strings.CutPrefix(host, wildcard)
	host, ok := CanonicalHost(domain)
	if !ok || wild && !hostName().MatchString(host) {
		return "", fmt.Errorf("%q is not a host: give a name in ASCII, an address or *.domain, with an optional :port", text)
	}
	if wild {
		host = wildcard + host
	}
	if !hasPort {
		return HostPattern(host), nil
	}
	port, ok := ParsePort(portText)
	if !ok {
		return "", fmt.Errorf("%q: the port must be from 1 to 65535", text)
	}
	return HostPattern(net.JoinHostPort(host, strconv.Itoa(int(port)))), nil
}

func splitPort(text string) (host, port string, hasPort bool) {
	if host, port, err := net.SplitHostPort(text); err == nil {
		return host, port, true
	}
	return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "", false
}

// IsWildcard reports whether the pattern stands for every name below a domain.
func (p HostPattern) IsWildcard() bool { return strings.HasPrefix(string(p), wildcard) }

// Matches reports whether the pattern covers a canonical host and a port. One with no port covers usualPort.
func (p HostPattern) Matches(host string, port, usualPort uint16) bool {
	want, portText, hasPort := splitPort(string(p))
	wantPort := usualPort
	if hasPort {
		wantPort, _ = ParsePort(portText)
	}
	if p.IsWildcard() {
		return port == wantPort && strings.HasSuffix(host, want[1:])
	}
	return port == wantPort && host == want
}

// Host is the pattern without its port.
func (p HostPattern) Host() string {
	host, _, _ := splitPort(string(p))
	return host
}
