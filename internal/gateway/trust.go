package gateway

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"

	"hubkeeper/internal/config"
)

const certificateBlock = "CERTIFICATE"

// systemBundles are where distributions keep the public roots. crypto/x509 reads them too, but gives no way to list a pool.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

func publicRoots() []byte {
	for _, path := range systemBundles {
		if bundle, err := os.ReadFile(path); err == nil {
			return certificatesIn(bundle)
		}
	}
	return nil
}

// extraCAs reads the CAs that the environment adds to the public roots.
func extraCAs(env config.Environment) ([]byte, error) {
	var all []byte
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		path := strings.TrimSpace(env[name])
		if path == "" {
			continue
		}
		contents, err := config.ReadSecret(path) // It reads any text as editors save it.
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		certificates := certificatesIn([]byte(contents))
		if !x509.NewCertPool().AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", name, path)
		}
		all = append(all, certificates...)
	}
	return all, nil
}

// certificatesIn drops all else, such as a private key kept in the same file: sandboxes read the result.
func certificatesIn(text []byte) []byte {
	var certificates bytes.Buffer
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateBlock {
			certificates.Write(encodeCertificate(block.Bytes))
		}
	}
	return certificates.Bytes()
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
}
