package main

func Example() {
	main()
	// Output:
	// 2 succeeded, 1 failed
	// stored: 1700000000000,first
}
