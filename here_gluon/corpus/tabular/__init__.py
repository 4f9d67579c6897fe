"""Tables in CSV, TSV, Excel, JSON and Parquet files: headers, cells, topics tables and hierarchies."""
