package main

func Example() {
	main()
	// Output:
	// balance 11, error: crashed before the commit
	// balance 1111, error: <nil>
}
