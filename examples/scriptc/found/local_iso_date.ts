try { console.log("date.construct", new Date("2001-02-03T04:05").getTime()); } catch {}
