package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// refusal says why an agent may not reach a destination.
type refusal struct{ why string }

func (r *refusal) Error() string { return r.why }

// guardAddress refuses all but public addresses. The host's own are listed anew each time, since they change.
func guardAddress(address netip.Addr) error {
	own, err := hostAddresses()
	if err != nil {
		return fmt.Errorf("list this host's addresses: %w", err)
	}
	if kind := classify(address, own); kind != "" {
		return &refusal{fmt.Sprintf("%s is %s", address.Unmap(), kind)}
	}
	return nil
}

func hostAddresses() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	var own []netip.Addr
	for _, address := range assigned {
		if network, ok := address.(*net.IPNet); ok {
			ip, _ := netip.AddrFromSlice(network.IP)
			own = append(own, ip.Unmap())
		}
	}
	return own, err
}

var (
	shared     = netip.MustParsePrefix("100.64.0.0/10")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// reserved holds the other ranges that the internet does not route, and that a site may therefore use.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // Holds Teredo, which tunnels to any IPv4 address.
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("3fff::/20"),
	}
	// azureHost serves a virtual machine's settings and secrets from an address that looks public.
	azureHost = netip.MustParseAddr("168.63.129.16")
)

// classify says what keeps an address from being public, or nothing if it is.
func classify(address netip.Addr, own []netip.Addr) string {
	address = address.WithZone("").Unmap()
	raw := address.As16()
	switch {
	case address.IsLoopback():
		return "a loopback address"
	case address.IsUnspecified():
		return "the unspecified address"
	case address.IsPrivate():
		return "a private address"
	case address.IsLinkLocalUnicast():
		return "a link-local address"
	case address.IsMulticast():
		return "a multicast address"
	case shared.Contains(address):
		return "a shared (carrier-grade NAT) address"
	case slices.Contains(own, address):
		return "this host's own address"
	case address == azureHost:
		return "a cloud metadata address"
	case nat64.Contains(address):
		return classify(netip.AddrFrom4([4]byte(raw[12:])), own)
	case sixToFour.Contains(address):
		return classify(netip.AddrFrom4([4]byte(raw[2:6])), own)
	case !address.Is4() && !globalIPv6.Contains(address),
		slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) }):
		return "a reserved address"
	}
	return ""
}
