package daemon

import "hubkeeper/internal/api"

func (d *Daemon) shells() api.Shells { return d.loop }
