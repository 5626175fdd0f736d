<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE params SYSTEM "../../../src/libs/tgf/params.dtd" [
<!ENTITY default-surfaces SYSTEM "../../../data/tracks/surfaces.xml">
]>
<params name="paperclip" type="param" mode="mw">
  <section name="Surfaces">
    &default-surfaces;
  </section>
  <section name="Header">
    <attstr name="name" val="Trombone à coulisse"/>
    <attnum name="version" val="4"/>
  </section>
  <section name="Main Track">
    <attnum name="width" unit="m" val="12.5"/>
    <attstr name="surface" val="asphalt"/>
    <attnum name="profil steps length" unit="m" val="8"/>
    <section name="Left Side"><attnum name="width" unit="ft" val="10"/></section>
    <section name="Right Side"><attnum name="width" val="4"/></section>
    <section name="Track Segments">
      <section name="up">
        <attstr name="type" val="str"/>
        <attnum name="lg" unit="km" val="0.3"/>
        <attnum name="grade" unit="%" val="2"/>
      </section>
      <section name="far turn">
        <attstr name="type" val="lft"/>
        <attnum name="radius" unit="m" val="50"/>
        <attnum name="arc" unit="deg" val="180"/>
        <attnum name="grade" val="0"/>
      </section>
      <section name="down">
        <attstr name="type" val="str"/>
        <attnum name="lg" unit="m" val="400"/>
        <attnum name="z end" val="0"/>
      </section>
      <section name="near turn">
        <attstr name="type" val="lft"/>
        <attnum name="radius" unit="m" val="50"/>
        <attnum name="arc" unit="deg" val="180"/>
      </section>
      <section name="grid">
        <attstr name="type" val="str"/>
        <attnum name="lg" unit="m" val="100"/>
      </section>
    </section>
  </section>
</params>
