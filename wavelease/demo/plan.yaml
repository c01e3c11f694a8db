goal: Tidy a small shop's data, and publish its price list
repo: project
budget: {usd: 0.25}
# The check at the end fails at first. This repairs what it finds, and then it runs again.
fix:
  run: |
    { echo '| Item | Price |'; echo '|---|---|'; cat docs/prices.md; } > new && mv new docs/prices.md
  writes: [docs/prices.md]
tasks:
  # The sleeps and the reported costs stand in for a model's. Nothing is really spent.
  - alias: sort-prices
    description: Sort the price list by name
    run: |
      echo '{"usage": {"usd": 0.02}}' >> "$WAVELEASE_REPORT"
      sleep 3 && sort -o data/prices.csv data/prices.csv
    writes: [data/prices.csv]

  - alias: wrap-guide
    description: Wrap the guide at 60 columns
    run: sleep 3 && fold -s -w 60 docs/guide.txt | sed 's/ *$//' > new && mv new docs/guide.txt
    writes: [docs/guide.txt]

  # This leases all of data/, so it has to wait for sort-prices, and starts from its commit.
  - alias: drop-repeats
    description: Remove repeated lines from every data file
    run: |
      for f in data/*; do awk '!seen[$0]++' "$f" > new && mv new "$f"; done
      echo '{"usage": {"usd": 0.10}}' >> "$WAVELEASE_REPORT"
    writes: [data]

  # This costs more than is left, so the run pauses for a decision.
  - alias: price-table
    description: Write the price list as a Markdown table
    run: |
      while IFS=, read -r item price; do
        echo "| $item | $price |"
        echo '{"usage": {"usd": 0.05}}' >> "$WAVELEASE_REPORT"
        sleep 0.3
      done < data/prices.csv > docs/prices.md
    writes: [docs/prices.md]
    depends_on: [sort-prices, drop-repeats]

  - alias: check
    agent: tester
    run: sort -c -u data/prices.csv && grep -q '^|---' docs/prices.md
    depends_on: [price-table, wrap-guide]
