module rondel

go 1.24
