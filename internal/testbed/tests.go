package testbed

import "log"

// RunTests is a whole TestMain: it runs a package's tests with *bed open.
func RunTests(m interface{ Run() int }, bed **Bed) {
	var err error
	if *bed, err = Open(""); err == nil {
		m.Run()
		err = (*bed).Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}
