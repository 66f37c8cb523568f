package channel

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
)

// TransportFailure classifies the error of a request that got no whole answer. It leaves the URL out, since that can
// hold a token.
func TransportFailure(err error) *Failure {
	for request := (*url.Error)(nil); errors.As(err, &request); {
		err = request.Err
	}
	if neverConnected(err) {
		return &Failure{Class: Transient, Detail: "cannot connect: " + err.Error()}
	}
	return &Failure{Class: OutcomeUnknown, Detail: "no answer: " + err.Error()}
}

func neverConnected(err error) bool {
	if operation, ok := errors.AsType[*net.OpError](err); ok && (operation.Op == "dial" || operation.Op == "proxyconnect") {
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}
