package rundir

import (
	"fmt"

	"hubkeeper/internal/agentfs"
)

// UserFiles replace those of the same names in an image's /etc, because git and ssh refuse a user who has no name.
func UserFiles(home string) map[string]string {
	uid, gid := agentfs.Owner()
	return map[string]string{
		"passwd": fmt.Sprintf("root:x:0:0:root:/root:/bin/bash\nagent:x:%d:%d:agent:%s:/bin/bash\n", uid, gid, home) +
			"nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
		"group": fmt.Sprintf("root:x:0:\nagent:x:%d:\nnogroup:x:65534:\n", gid),
	}
}
