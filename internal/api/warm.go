package api

import "net/http"

func (s *Server) warmRoutes() []route {
	const conversation = "/v1/conversations/{name}"
	return []route{
		{method: "PUT", path: conversation + "/warm", handle: s.keepWarm(true, "on")},
		{method: "DELETE", path: conversation + "/warm", handle: s.keepWarm(false, "off")},
		{method: "POST", path: conversation + "/wake", handle: s.expectMessage},
	}
}

func (s *Server) keepWarm(keep bool, detail string) func(http.ResponseWriter, *http.Request) (any, error) {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		if err := s.Store.KeepWarm(r.Context(), r.PathValue("name"), keep); err != nil {
			return nil, err
		}
		s.pulled(r, r.PathValue("name"), "warm", detail)
		return s.getConversation(w, r)
	}
}

// expectMessage does not wait for the container, since there may be no free slot for one.
func (s *Server) expectMessage(w http.ResponseWriter, r *http.Request) (any, error) {
	if err := s.Store.Expect(r.Context(), r.PathValue("name")); err != nil {
		return nil, err
	}
	return s.getConversation(w, r)
}
