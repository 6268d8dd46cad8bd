package main

func Example() {
	main()
	// Output:
	// order urgent/17 is in partition 0
	// order 18 is in partition 1
	// order 19 is in partition 2
	// order urgent/20 is in partition 0
}
