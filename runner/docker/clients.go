package docker

import (
	"errors"
	"fmt"

	"github.com/docker/docker/client"
)

// clients agree on a version of the API at their first call, and keep to it for good.
type clients struct {
	engine *client.Client
	// prober keeps no connection: an engine that is shutting down still answers on those that it has.
	prober *client.Client
}

func newClients(host string) (*clients, error) {
	engine, err := newClient(host)
	if err != nil {
		return nil, err
	}
	prober, err := newClient(host, client.WithHTTPHeaders(map[string]string{"Connection": "close"}))
	return &clients{engine, prober}, err
}

func newClient(host string, options ...client.Opt) (*client.Client, error) {
	options = append(options, client.WithAPIVersionNegotiation())
	if host != "" {
		options = append(options, client.WithHost(host))
	}
	engine, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, fmt.Errorf("DOCKER_HOST takes an address such as unix:///var/run/docker.sock: %w", err)
	}
	return engine, nil
}

// close leaves calls that are under way alone.
func (c *clients) close() error { return errors.Join(c.engine.Close(), c.prober.Close()) }

func (r *Runner) engine() *client.Client { return r.clients.Load().engine }

// renegotiate is for an engine that was replaced by a release that refuses the agreed version.
func (r *Runner) renegotiate() error {
	fresh, err := newClients(r.engine().DaemonHost())
	if err != nil {
		return err
	}
	r.examined.Store(nil)
	return r.clients.Swap(fresh).close()
}
