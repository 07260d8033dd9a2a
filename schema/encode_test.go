package schema

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

func decimalWire(scale int) Wire {
	return Wire{Type: "bytes", Name: connectDecimal, Version: 1, Parameters: []Parameter{{"scale", strconv.Itoa(scale)}}}
}

func timeWire(carrier, name string) Wire {
	return Wire{Type: carrier, Name: debeziumTime + name, Version: 1}
}

func arrayWire(element Wire) Wire { return Wire{Type: "array", Members: []Wire{element}} }

var (
	intWire      = Wire{Type: "int32"}
	stringWire   = Wire{Type: "string"}
	variableWire = Wire{Type: "struct", Name: "io.debezium.data.VariableScaleDecimal", Members: []Wire{
		{Type: "int32", Field: "scale"}, {Type: "bytes", Field: "value"},
	}}
)

// tableWith has the key id and the column v.
func tableWith(wire Wire) *Table {
	return &Table{Database: "shop", Name: "t", Key: []int{0}, Columns: []Column{{Name: "id", Wire: intWire}, {Name: "v", Wire: wire}}}
}

func TestValuesOnTheWire(t *testing.T) {
	pair := MapValue([]Value{StringValue(`k"`), NullValue()})
	for _, c := range []struct {
		wire  Wire
		value Value
		json  string
		// back is what the decoder gives, where that is not the value.
		back Value
	}{
		{wire: Wire{Type: "int32", Optional: true, Default: IntValue(5)}, value: NullValue(), json: `null`},
		{wire: Wire{Type: "int64"}, value: DecimalValue("9007199254740993"), json: `9007199254740993`, back: IntValue(9007199254740993)},
		{wire: Wire{Type: "double"}, value: FloatValue(1.1), json: `1.100000023841858`, back: DoubleValue(float64(float32(1.1)))},
		{wire: Wire{Type: "float"}, value: mustParse(t, Float, "NaN"), json: `"NaN"`},
		{wire: Wire{Type: "double"}, value: DecimalValue("12.50"), json: `12.5`, back: DoubleValue(12.5)},
		{wire: stringWire, value: DecimalValue("-Infinity"), json: `"NEGATIVE_INFINITY"`, back: StringValue("NEGATIVE_INFINITY")},
		{wire: stringWire, value: StringValue(placeholderText), json: `"__debezium_unavailable_value"`},
		{wire: stringWire, value: pair, json: `"{\"k\\\"\":null}"`, back: StringValue(`{"k\"":null}`)},
		{wire: Wire{Type: "string", Binary: "hex"}, value: BytesValue("\xfb\xff"), json: `"fbff"`, back: StringValue("fbff")},
		{wire: Wire{Type: "string", Binary: "base64-url-safe"}, value: BytesValue("\xfb\xff"), json: `"-_8="`, back: StringValue("-_8=")},
		{wire: decimalWire(2), value: DecimalValue("-1.5"), json: `"/2o="`, back: DecimalValue("-1.50")},
		{wire: decimalWire(-2), value: DecimalValue("1200"), json: `"DA=="`},
		{wire: decimalWire(0), value: IntValue(128), json: `"AIA="`, back: DecimalValue("128")},
		{wire: variableWire, value: DecimalValue("1.50"), json: `{"scale":1,"value":"Dw=="}`, back: DecimalValue("1.5")},
		{wire: timeWire("int32", "Date"), value: DateValue(Infinity), json: `2146033979`},
		{wire: timeWire("int64", "MicroTime"), value: TimeValue(-1000), json: `-1`},
		{wire: timeWire("int64", "Timestamp"), value: TimestampValue(-1, 999_500_000), json: `-1`, back: TimestampValue(-1, 999e6)},
		{wire: timeWire("int64", "MicroTimestamp"), value: TimestampValue(NegativeInfinity, 0), json: `-9223372036854775808`},
		{wire: timeWire("string", "IsoDate"), value: mustParse(t, Date, "20250-01-01"), json: `"+20250-01-01Z"`},
		{wire: timeWire("string", "IsoTimestamp"), value: TimestampValue(Infinity, 0), json: `"+292278994-08-16T23:00:00Z"`},
		{wire: timeWire("string", "IsoTime"), value: TimeValue(5e8), json: `"00:00:00.5Z"`},
		{wire: timeWire("string", "ZonedTimestamp"), value: mustParse(t, Instant, "0300-07-01 12:00:00 BC"), json: `"-0299-07-01T12:00:00Z"`},
		{wire: Wire{Type: "map", Members: []Wire{stringWire, stringWire}}, value: pair, json: `{"k\"":null}`},
		{wire: Wire{Type: "map", Members: []Wire{intWire, intWire}}, value: MapValue([]Value{IntValue(1), IntValue(2)}), json: `[[1,2]]`},
		// These travel in the absent header.
		{wire: decimalWire(2), value: DecimalValue("NaN"), json: `"AA=="`},
		{wire: arrayWire(variableWire), value: ArrayValue([]Value{DecimalValue("1"), NullValue(), DecimalValue("Infinity")}), json: `[]`},
		{wire: timeWire("int64", "MicroTimestamp"), value: mustParse(t, Timestamp, "294276-12-31 23:59:59.999999"), json: `0`},
		{wire: stringWire, json: `"__debezium_unavailable_value"`},
		{wire: Wire{Type: "bytes"}, json: `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`},
		{wire: arrayWire(stringWire), json: `["__debezium_unavailable_value"]`},
		{wire: Wire{Type: "int32", Optional: true}, json: `null`},
	} {
		r, err := encode(&Event{Op: OpCreate, Table: tableWith(c.wire), After: Row{IntValue(1), c.value}}, EncoderOptions{ValueSchema: true})
		if want := `"after":{"id":1,"v":` + c.json + `},`; err != nil || !strings.Contains(string(r.value), want) {
			t.Errorf("got %s, %v; want %s", r.value, err, want)
			continue
		}
		if c.back.IsAbsent() {
			c.back = c.value
		}
		if event, err := NewDecoder(DecoderOptions{}).Decode(r.key, r.value, r.headers); err != nil || !event.After[1].Equal(c.back) {
			t.Errorf("%s reads back as %+v, %v", c.json, event, err)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for _, c := range []struct {
		wire  Wire
		value Value
		want  string
	}{
		{Wire{Type: "int64"}, DecimalValue("18446744073709551615"), "bigint.unsigned.handling.mode=precise"},
		{Wire{Type: "int16"}, IntValue(32768), "range of SMALLINT"},
		{Wire{Type: "double"}, DecimalValue("1" + strings.Repeat("0", 400)), "decimal.handling.mode"},
		{decimalWire(1), DecimalValue("1.25"), "decimal.handling.mode=string"},
		{decimalWire(-2), DecimalValue("1250"), "decimal.handling.mode=string"},
		{timeWire("int32", "Time"), TimeValue(-1e9), "time.precision.mode"},
		{timeWire("int64", "NanoTimestamp"), mustParse(t, Timestamp, "9999-12-31"), "time.precision.mode=isostring"},
		{Wire{Type: "boolean"}, StringValue("secret"), "STRING cannot be written as BOOLEAN"},
	} {
		_, err := encode(&Event{Op: OpCreate, Table: tableWith(c.wire), After: Row{IntValue(1), c.value}}, EncoderOptions{})
		if err == nil || !strings.Contains(err.Error(), "table shop.t, column v: ") || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), string(c.value.AppendText(nil))) {
			t.Errorf("got the error %v, want one with %q and without the value", err, c.want)
		}
	}
	if _, err := encode(&Event{Op: OpCreate, Table: tableWith(intWire), After: make(Row, 2)}, EncoderOptions{}); err == nil {
		t.Error("a key that the log did not carry was written")
	}
}

func TestKeysAndHeaders(t *testing.T) {
	table := &Table{Database: "shop", Name: "订单😀", Key: []int{1, 0}, Columns: []Column{
		{Name: "price", Wire: decimalWire(2)}, {Name: "code", Wire: Wire{Type: "string", Default: StringValue("x")}}, {Name: "n", Wire: intWire},
	}}
	e, err := NewEncoder(table, EncoderOptions{Connector: MySQL, TopicPrefix: "my-app", KeySchema: true})
	if err != nil {
		t.Fatal(err)
	}
	row := Row{DecimalValue("1.50"), StringValue("a\"\n"), {}}
	key, _ := e.AppendKey(nil, row)
	header, _ := e.AppendKeyHeader(nil, row)
	for got, want := range map[string]string{
		string(key): `{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"default":"x","field":"code"},` +
			`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"}],` +
			`"optional":false,"name":"my-app.shop.____.Key"},"payload":{"code":"a\"\n","price":"AJY="}}`,
		string(header):                       "{\"code\":\"a\\\"\n\",\"price\":1.50}",
		string(AppendTruncateHeader(nil, 6)): `{"version":1,"copies":6}`,
		string(e.AppendAbsentHeader(nil, &Event{Before: row, After: Row{DecimalValue("NaN"), {}, IntValue(1)}})): `{"version":1,` +
			`"before":["n"],"after":["price","code"],"afterValues":{"price":"NaN"}}`,
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func orderEvent(connector Connector) *Event {
	table := &Table{Database: "shop", Name: "orders", Key: []int{0}, Columns: []Column{
		{Name: "id", Wire: intWire}, {Name: "customer", Wire: stringWire}, {Name: "price", Wire: decimalWire(5)},
		{Name: "total", Wire: variableWire}, {Name: "count", Wire: decimalWire(0)}, {Name: "weight", Wire: Wire{Type: "double"}},
		{Name: "placed", Wire: timeWire("int64", "MicroTimestamp")}, {Name: "paid", Wire: timeWire("string", "ZonedTimestamp")},
		{Name: "note", Wire: stringWire},
	}}
	row := Row{
		IntValue(10001), StringValue(`Jark "Wu"`), DecimalValue("50.50000"), DecimalValue("-123456.789"), IntValue(3), DoubleValue(1e-9),
		TimestampValue(1596103702, 0), InstantValue(1596103702, 5e8), {},
	}
	return &Event{Op: OpUpdate, Table: table, Before: row, After: row, Source: Source{Connector: connector, Micros: 1596103702123456, LSN: 5}}
}

func TestTimesAreGivenInThreeUnits(t *testing.T) {
	type times struct {
		Millis int64 `json:"ts_ms"`
		Micros int64 `json:"ts_us"`
		Nanos  int64 `json:"ts_ns"`
	}
	event := orderEvent(MySQL)
	e, err := NewEncoder(event.Table, EncoderOptions{Connector: MySQL})
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range []int64{0, 7, -7, 999, -999, 1000, -1000, 999_999, -999_999, 1_000_000, -1_000_001, 1596103702123456} {
		event.Source.Micros = n
		text, err := e.AppendValue(nil, event, n)
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			times
			Source times
		}
		if err := json.Unmarshal(text, &got); err != nil || got.times != (times{n / 1e6, n / 1e3, n}) || got.Source != (times{n / 1e3, n, n * 1e3}) {
			t.Errorf("%d gave %+v, %v", n, got, err)
		}
	}
}

func TestEncoderDoesNotAllocate(t *testing.T) {
	for _, connector := range []Connector{MySQL, Postgres} {
		event := orderEvent(connector)
		event.After[3] = DecimalValue(strings.Repeat("9", 65))
		e, err := NewEncoder(event.Table, EncoderOptions{Connector: connector, KeySchema: true, ValueSchema: true})
		if err != nil {
			t.Fatal(err)
		}
		var key, value, header []byte
		n := testing.AllocsPerRun(10, func() {
			key, _ = e.AppendKey(key[:0], event.After)
			value, err = e.AppendValue(value[:0], event, 1)
			header = e.AppendAbsentHeader(header[:0], event)
		})
		if n != 0 || err != nil || !json.Valid(value) {
			t.Errorf("%s: %v allocations for %s, %v", connector, n, value, err)
		}
	}
}

func FuzzEncode(f *testing.F) {
	f.Add("na\"me", "😀\x00", "-1.50", int64(-1))
	f.Fuzz(func(t *testing.T, name, text, digits string, n int64) {
		table := &Table{Name: name, Key: []int{0}, Columns: []Column{
			{Name: "k" + name, Wire: stringWire}, {Name: "a", Wire: decimalWire(3)}, {Name: "b", Wire: timeWire("int64", "MicroTimestamp")},
		}}
		decimal, _ := ParseValue(Decimal, digits)
		row := Row{StringValue(text), decimal, TimestampValue(n%1e13, 0)}
		r, err := encode(&Event{Op: OpCreate, Table: table, After: row}, EncoderOptions{KeySchema: true, ValueSchema: true})
		if err != nil || len(decimal.text) > 1000 {
			return
		}
		event, err := NewDecoder(DecoderOptions{}).Decode(r.key, r.value, r.headers)
		if err != nil || !json.Valid(r.value) || event.After[0].text != string([]rune(text)) || !event.After[2].Equal(row[2]) ||
			splitDecimal(event.After[1].text) != splitDecimal(decimal.text) {
			t.Errorf("%s gave %+v, %v", r.value, event, err)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	event := orderEvent(MySQL)
	e, err := NewEncoder(event.Table, EncoderOptions{Connector: MySQL, KeySchema: true, ValueSchema: true})
	var buffer []byte
	for b.Loop() && err == nil {
		buffer, err = e.AppendValue(buffer[:0], event, 1_700_000_000_123_456_789)
	}
	if err != nil {
		b.Fatal(err)
	}
}
