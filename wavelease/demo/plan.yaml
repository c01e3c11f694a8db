goal: Tidy a small shop's data, and publish its price list
repo: project
tasks:
  # The sleeps stand in for an agent's thinking, so that there is something to watch.
  - alias: sort-prices
    description: Sort the price list by name
    run: sleep 3 && sort -o data/prices.csv data/prices.csv
    writes: [data/prices.csv]

  - alias: wrap-guide
    description: Wrap the guide at 60 columns
    run: sleep 3 && fold -s -w 60 docs/guide.txt | sed 's/ *$//' > wrapped && mv wrapped docs/guide.txt
    writes: [docs/guide.txt]

  # This leases all of data/, so it has to wait for sort-prices, and starts from its commit.
  - alias: drop-repeats
    description: Remove repeated lines from every data file
    run: sleep 1 && for f in data/*; do awk '!seen[$0]++' "$f" > once && mv once "$f"; done
    writes: [data]

  - alias: price-table
    description: Write the price list as a Markdown table
    run: |
      awk -F, 'BEGIN { print "| Item | Price |\n|---|---|" } { print "| " $1 " | " $2 " |" }' \
        data/prices.csv > docs/prices.md
    writes: [docs/prices.md]
    depends_on: [sort-prices, drop-repeats]

  - alias: check
    agent: tester
    run: sort -c -u data/prices.csv && grep -q apples docs/prices.md
    depends_on: [price-table, wrap-guide]
