package main

func Example() {
	main()
	// Output:
	// table 4 owes 6
	// table 4 owes 11
	// rejected {moon 1} after 3 tries: panic: no price for moon
}
