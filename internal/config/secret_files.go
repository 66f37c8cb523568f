package config

import "strings"

// SecretFiles returns the files that settings are read from.
func SecretFiles(env Environment) (files []string) {
	for _, s := range settings(&Config{}) {
		if file := strings.TrimSpace(env[s.name+fileSuffix]); s.secret && file != "" {
			files = append(files, file)
		}
	}
	return files
}
