package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Access is what a token allows.
type Access struct {
	// CanAct is false for the read-only token.
	CanAct bool `json:"can_act"`
}

func (s *Server) accessOf(r *http.Request) (access Access, known bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return Access{}, false
	}
	access.CanAct = sameSecret(token, s.Token)
	return access, access.CanAct || sameSecret(token, s.ReadToken)
}

func (s *Server) authorise(w http.ResponseWriter, r *http.Request) error {
	access, known := s.accessOf(r)
	switch {
	case !known:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "send the API token as `Authorization: Bearer TOKEN`")
	case !access.CanAct && r.Method != http.MethodGet && r.Method != http.MethodHead:
		return refuse(http.StatusForbidden, "this token is read-only")
	}
	return nil
}

func (s *Server) getAccess(_ http.ResponseWriter, r *http.Request) (any, error) {
	access, _ := s.accessOf(r)
	return access, nil
}

func sameSecret(a, b string) bool {
	sumA, sumB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(sumA[:], sumB[:]) == 1
}
