"""Commands for products and initiatives, with their backlogs and consults."""
