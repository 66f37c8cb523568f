package postgres

// Inspect reports why Start could not run a server for dir, and touches nothing. It returns the folder of the binaries.
func Inspect(dir, bin string) (string, error) {
	bin, err := FindBinaries(dir, bin)
	if err != nil {
		return "", err
	}
	_, err = serverUser()
	return bin, err
}
