package main

func Example() {
	main()
	// Output:
	// the first worker did job 1
	// the first worker did job 2
	// the second worker did job 3
	// the second worker did job 4
}
